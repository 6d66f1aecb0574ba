#include "bridge/admin/explanation.hpp"
#include "bridge/cli/view_flags.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

int run_why(const Arguments& arguments) {
  ViewedCluster viewed(arguments);
  const admin::Explanation explanation = admin::explain_job(viewed.source, arguments.operands()[0]);
  log::print(arguments.has("json")
                 ? admin::explanation_json(explanation)
                 : join(admin::explanation_lines(explanation, terminal_width()), "\n") + "\n");
  return 0;
}

}  // namespace

Command why_command() {
  return {.name = "why",
          .section = Section::cluster,
          .summary = "Say why a job waits, or why it ended",
          .operands = "JOBID",
          .least_operands = 1,
          .most_operands = 1,
          .flags = view_flags() + Flags{json_flag()},
          .details =
              "For a job that waits: what it asks for against what each node has and has free, the limit or "
              "exclude that "
              "holds it, and the expected start.",
          .run = run_why};
}

}  // namespace bridge::cli
