#include "bridge/cli/cancel_all.hpp"

#include <unistd.h>

#include <iostream>

#include "bridge/cli/site_flags.hpp"
#include "bridge/job/record.hpp"
#include "bridge/remote/catalog.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "support/table.hpp"

namespace bridge::cli {
namespace {

/// Whether there is a filter. An empty one, as from a variable that is not set, must not stand for all.
bool check_run_filters(const Arguments& arguments) {
  bool has_filter = false;
  for (const std::string flag : {"project", "branch", "pull-request"}) {
    if (contains_item(arguments.values(flag), "")) throw Error("--" + flag + " is empty", "give it a value");
    has_filter |= arguments.has(flag);
  }
  arguments.integer("pull-request", 1, INT32_MAX);
  return has_filter;
}

bool fits_run_filters(const RunRequest& run, const Arguments& arguments) {
  const auto fits = [&](const char* flag, const std::string& value) {
    return !arguments.has(flag) || contains_item(arguments.values(flag), value);
  };
  return fits("project", run.project) && fits("branch", run.provenance.branch) &&
         fits("pull-request", run.provenance.pull_request);
}

std::string live_run_table(const std::vector<LiveRun>& runs) {
  using Fit = TextTable::Fit;
  TextTable table(
      {{"RUN"}, {"JOBS", Fit::shrink}, {"PROJECT", Fit::shrink}, {"BRANCH", Fit::shrink}, {"PULL REQUEST"}});
  for (const auto& [folder, run, ids] : runs)
    table.add({run.run_id, join(ids, ","), run.project, run.provenance.branch, run.provenance.pull_request});
  return table.render();
}

void ask_before_cancelling(const std::vector<LiveRun>& runs) {
  write_all(STDERR_FILENO, fmt::format("{}Cancel these {} runs? [y/N] ", live_run_table(runs), runs.size()),
            "the question");
  std::string answer;
  std::getline(std::cin, answer);
  if (!contains_item({"y", "yes"}, to_lower(trim(answer)))) throw Error("nothing was cancelled");
}

}  // namespace

Flags cancel_all_flags() {
  return {{"all", "", "Cancel this account's live runs that fit the filters"},
          {"project", "NAME", "Only this project's"},
          {"branch", "NAME", "Only this branch's"},
          {"pull-request", "N", "Only this pull request's"},
          {"dry-run", "", "Only list them"},
          {"yes", "", "Do not ask"}};
}

int cancel_all_runs(const Arguments& arguments) {
  const bool dry_run = arguments.has("dry-run");
  const bool must_ask = !check_run_filters(arguments) && !dry_run && !arguments.has("yes");
  if (must_ask && ::isatty(STDIN_FILENO) == 0) {
    throw Error(
        "cancel --all with no filter would end every run of the account, and there is no terminal to ask on",
        "give --project, --branch or --pull-request, or --yes; --dry-run lists the runs");
  }
  Cluster cluster(site_of(arguments, config_of(arguments), WithoutSite::use_local_slurm));
  auto runs = live_runs(cluster);
  std::erase_if(runs, [&](const LiveRun& run) { return !fits_run_filters(run.request, arguments); });
  if (must_ask && !runs.empty()) ask_before_cancelling(runs);
  if (!dry_run && !runs.empty()) cancel_runs(cluster, runs);

  Json document{{"dry_run", dry_run}, {"runs", Json::array()}};
  for (const auto& [folder, run, ids] : runs) {
    document["runs"].push_back({{"run_id", run.run_id},
                                {"job_ids", ids},
                                {"project", run.project},
                                {"provenance", provenance_to_json(run.provenance)}});
  }
  log::print(arguments.has("json")      ? dump_json(document) + "\n"
             : runs.empty() || must_ask ? ""
                                        : live_run_table(runs));
  log::info("{} {} run{}", dry_run ? "would cancel" : "cancelled", runs.size(), runs.size() == 1 ? "" : "s");
  return 0;
}

}  // namespace bridge::cli
