#include "bridge/cli/result_flags.hpp"
#include "bridge/results/compare/comparison_output.hpp"
#include "bridge/results/dashboard/dashboard.hpp"
#include "support/json.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

int run_report(const Arguments& arguments) {
  const fs::path folder = arguments.operands()[0];
  const results::Dashboard dashboard =
      results::make_dashboard(folder, {arguments.value("title").value_or("Benchmarks"),
                                       arguments.value("commit-url").value_or(""), rules_of(arguments)});
  const fs::path page = fs::path(arguments.value("out").value_or(folder)) / results::dashboard_file_name;
  write_file(page, dashboard.html);
  log::info("wrote {}; the newest run: {}", page.string(), results::count_line(dashboard.newest));
  if (arguments.has("json")) {
    Json document = results::comparison_json(dashboard.newest);
    document["page"] = page.string();
    document["commits"] = dashboard.commits;
    log::print(dump_json(document) + "\n");
  }
  return 0;
}

}  // namespace

Command report_command() {
  return {.name = "report",
          .section = Section::benchmarks,
          .summary = "Draw the history of a folder of results as one web page",
          .operands = "DIR",
          .least_operands = 1,
          .most_operands = 1,
          .flags = Flags{{"out", "DIR", "Where to write index.html (default: beside the results)"},
                         {"title", "TEXT", "The page's heading"},
                         {"commit-url", "URL", "The address of a commit, with {commit} for its id"}} +
                   rule_flags() + Flags{json_flag()},
          .details = "The page needs no other file and no network.",
          .run = run_report};
}

}  // namespace bridge::cli
