#include "bridge/cli/view_flags.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

int run_queue(const Arguments& arguments) {
  ViewedCluster viewed(arguments);
  viewed.source.load({admin::Topic::jobs, admin::Topic::nodes});
  admin::Queue queue = admin::select_jobs(viewed.cluster, std::move(viewed.source).release(),
                                          job_filter_of(arguments, viewed.cluster));
  const bool is_table = !arguments.has("json") && !arguments.has("csv");
  if (arguments.has("array")) {
    admin::unfold_arrays(queue);
  } else if (is_table) {
    admin::fold_arrays(queue);
  }
  admin::sort_jobs(queue, listed_values(arguments, "sort"));
  log::print(is_table                ? admin::queue_table(queue).render()
             : arguments.has("json") ? admin::queue_json(queue)
                                     : admin::queue_csv(queue));
  return 0;
}

}  // namespace

Command queue_command() {
  return {.name = "queue",
          .section = Section::cluster,
          .summary = "List the jobs, their GPUs, and why they wait",
          .flags = job_filter_flags() +
                   Flags{{"sort", "KEYS", "By " + join(admin::sort_keys(), ", ") + "; a leading - reverses"},
                         {"array", "", "A row for each task of an array"},
                         {"csv", "", "Print CSV"}} +
                   view_flags() + Flags{json_flag()},
          .details =
              "Running jobs come first, then the waiting ones by priority. A job of the bridge shows its "
              "repository, commit and CI link.",
          .run = run_queue};
}

}  // namespace bridge::cli
