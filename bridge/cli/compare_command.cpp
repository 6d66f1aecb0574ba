#include "bridge/cli/result_flags.hpp"
#include "bridge/results/compare/comparison_output.hpp"
#include "bridge/results/compare/folders.hpp"
#include "bridge/results/conclusions.hpp"
#include "bridge/results/result_folder.hpp"
#include "support/json.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

/// The rules that `bench` has left in a folder, or beside a file.
results::Rules stored_rules(const fs::path& path) {
  return results::Conclusions::load(fs::is_directory(path) ? path : path.parent_path()).rules();
}

results::Comparison comparison_for(const Arguments& arguments) {
  using namespace results;
  const Strings& paths = arguments.operands();
  const Rules rules = rules_of(arguments);
  const bool has_commits = arguments.has("base") || arguments.has("new");
  if (paths.size() == 2 && (has_commits || arguments.has("cells")))
    throw Error("--base, --new and --cells choose within one history", "name only its folder");
  if (paths.size() == 2)
    return compare_paths(paths[0], paths[1], stored_rules(paths[0]).under(rules),
                         arguments.has("paired") ? Design::paired : Design::independent);
  if (!fs::is_directory(paths[0]))
    throw Error("compare needs two files or folders, or one folder that holds a history",
                "give BASE and NEW");
  if (has_commits && (arguments.has("cells") || !arguments.has("base")))
    throw Error("--new needs --base, and neither goes with --cells",
                "compare either two commits or two cells");
  const auto runs = list_runs(paths[0]);
  if (const auto cells = arguments.value("cells"))
    return compare_cells(runs, *cells, stored_rules(paths[0]).under(rules));
  if (!has_commits) return compare_history(paths[0], runs, rules);
  return compare_commits(runs, *arguments.value("base"),
                         arguments.value("new").value_or(runs.back().entry.commit),
                         stored_rules(paths[0]).under(rules));
}

int run_compare(const Arguments& arguments) {
  using namespace results;
  const auto pull_request = pull_request_of(arguments);
  const Comparison comparison = comparison_for(arguments);
  if (comparison.findings.empty())
    throw Error("the results hold no benchmark", "check that the benchmarks ran to their end");
  for (const auto& warning : comparison.warnings) log::warn("{}", warning);

  const std::string title = arguments.value("title").value_or("Benchmarks");
  const std::string format = arguments.has("json") ? "json" : arguments.value("format").value_or("text");
  if (format == "json") log::print(dump_json(comparison_json(comparison)) + "\n");
  if (format == "markdown") log::print(comparison_markdown(comparison, title, comment_limit));
  if (format == "csv") log::print(comparison_csv(comparison));
  if (format == "text") log::print(comparison_text(comparison));
  write_step_summary(comparison, title);
  if (pull_request) post_comment(*pull_request, comparison, title);
  return comparison.is_worse() ? 1 : 0;
}

}  // namespace

Command compare_command() {
  return {.name = "compare",
          .section = Section::benchmarks,
          .summary = "Find real regressions between two sets of results",
          .operands = "BASE [NEW]",
          .least_operands = 1,
          .most_operands = 2,
          .flags = rule_flags() +
                   Flags{{"base", "REF", "In one history: compare with this commit"},
                         {"new", "REF", "The commit to compare with it (default: the newest)"},
                         {"cells", "KEY=A,B", "In one history: compare two cells, such as system=A100,H100"},
                         {"paired", "", "The n-th runs of the two folders ran back to back"},
                         {"format", "text|markdown|csv|json", "Markdown is the pull-request comment"},
                         {"title", "TEXT", "The comment's heading; each title has its own comment"}} +
                   comment_flags() + Flags{json_flag()},
          .details =
              "BASE and NEW are files, or folders in which each run counts as one observation. With one "
              "folder, its "
              "newest run is judged against the history before it. Exits 1 if a benchmark regressed or began "
              "to fail.",
          .run = run_compare};
}

}  // namespace bridge::cli
