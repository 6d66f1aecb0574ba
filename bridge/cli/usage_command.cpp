#include "bridge/admin/usage.hpp"
#include "bridge/cli/view_flags.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

int run_usage(const Arguments& arguments) {
  const Seconds period = arguments.duration("since").value_or(std::chrono::days(7));
  ViewedCluster viewed(arguments);
  const admin::Usage usage =
      admin::load_usage(viewed.source, period, job_filter_of(arguments, viewed.cluster).users);
  log::print(arguments.has("json") ? admin::usage_json(usage) : admin::usage_text(usage));
  return 0;
}

}  // namespace

Command usage_command() {
  return {.name = "usage",
          .section = Section::cluster,
          .summary = "Sum up GPU hours, waits, failures by node and unused memory",
          .flags = Flags{{"since", "DURATION", "How far to look back (default 7d)"}} + user_flags() +
                   view_flags() + Flags{json_flag()},
          .details = "Needs Slurm's accounting.",
          .run = run_usage};
}

}  // namespace bridge::cli
