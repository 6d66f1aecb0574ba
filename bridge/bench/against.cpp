#include "bridge/bench/against.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "bridge/results/result_folder.hpp"
#include "support/glob.hpp"
#include "support/shell.hpp"
#include "templates/templates.hpp"

namespace bridge::bench {
namespace {

// Of equal length: the length of a path shifts a process's stack, and with it some timings.
constexpr std::string_view base_side = "old";
constexpr std::string_view next_side = "new";

std::string in_side(std::string_view side, const std::string& path) {
  return (fs::path(side) / path).lexically_normal();
}

std::shared_ptr<const Stage> stage_side(std::string_view side, std::vector<StageEntry> entries) {
  std::ranges::sort(entries, {}, &StageEntry::path);
  for (auto& entry : entries) entry.path = in_side(side, entry.path);
  return std::make_shared<Stage>(std::move(entries), fmt::format("against {}", side));
}

std::string describe_side(std::string_view side, const CellPlan& plan) {
  return fmt::format("describe_{}() {{\n  export CI_COMMIT={}\n  build={}\n  command={}\n  globs=({})\n}}\n",
                     side, shell_quote(plan.commit), shell_quote(plan.build), shell_quote(plan.command),
                     shell_join(plan.results));
}

/// The runs of one side of a cell, which are listed in `index` and moved to its folder.
std::vector<results::Run> take_rounds(const CellResult& cell, std::string_view side, const fs::path& folder,
                                      results::Index& index) {
  std::map<std::int64_t, results::StoredRun> rounds;
  for (const auto& fetched : cell.job.fetched) {
    const Strings parts = split(fetched, '/', 4);
    if (parts.size() != 4 || parts[1] != side || !results::may_hold_results(parts[3])) continue;
    const std::int64_t round = parse_integer(parts[2]).value_or(0);
    results::IndexEntry entry = cell.entry;
    entry.file = fs::path(cell_folder(entry.system)) / ("round-" + parts[2]) / parts[3];
    entry.run_id += "-" + parts[2];
    entry.measured_at += round;
    entry.commit.clear();
    copy_whole(cell.folder / fetched, folder / entry.file);
    rounds[round].files.push_back(folder / entry.file);
    rounds[round].entry = entry;
    index.add(std::move(entry));
  }
  std::vector<results::Run> runs;
  runs.reserve(rounds.size());
  for (const auto& [round, stored] : rounds) runs.push_back(results::read_run(stored));
  if (runs.empty()) throw Error("none of its files holds benchmark results");
  return runs;
}

}  // namespace

TwoTrees::TwoTrees(const Checkout& checkout, const std::string& base_commit, const Stage& work_tree,
                   const Strings& include) {
  checkout.export_commit(base_commit, base_files_.path());
  std::vector<StageEntry> base = Stage::of_work_tree(base_files_.path(), {})->entries();
  std::set<std::string> paths;
  for (const auto& entry : base) paths.insert(entry.path);
  for (const auto& entry : work_tree.entries()) {
    if (any_glob_covers(include, entry.path) && !paths.contains(entry.path)) base.push_back(entry);
  }
  stages_ = {stage_side(base_side, std::move(base)), stage_side(next_side, work_tree.entries())};
}

JobSpec alternating_job(const CellPlan& base, CellPlan next, const std::string& subfolder, int rounds) {
  const std::string script =
      fmt::format("#!/bin/bash\n{}{}{}{}", describe_side(base_side, base), describe_side(next_side, next),
                  template_text("job/results.sh"), template_text("job/against.sh"));
  JobSpec job = std::move(next.job);
  job.script = script;
  job.command = {subfolder, std::to_string(rounds)};
  job.fetch = {{"rounds"}};
  const Strings caches = std::exchange(job.caches, {});
  Strings preparations;
  for (const auto& [side, prepare] :
       {std::pair(base_side, base.job.prepare), std::pair(next_side, job.prepare)}) {
    for (const auto& cache : caches) job.caches.push_back(in_side(side, fs::path(subfolder) / cache));
    if (!prepare.empty())
      preparations.push_back("(cd " + shell_quote(in_side(side, subfolder)) + " && " +
                             shell_join({"bash", "-c", prepare}) + ")");
  }
  job.prepare = join(preparations, " && ");
  return job;
}

results::Comparison compare_rounds(std::vector<CellResult>& cells, const fs::path& folder,
                                   const results::Rules& rules) {
  struct Side {
    std::string_view name;
    fs::path folder;
    results::Index index;
    std::vector<results::Run> runs;
  };
  std::array<Side, 2> sides{{{base_side, folder / "base"}, {next_side, folder / "new"}}};
  fs::remove_all(folder);
  for (auto& cell : cells) {
    if (cell.has_failed()) continue;
    try {
      for (auto& side : sides)
        std::ranges::move(take_rounds(cell, side.name, side.folder, side.index),
                          std::back_inserter(side.runs));
    } catch (const Error& error) {
      cell.fail(error);
      for (auto& side : sides)
        std::erase_if(side.runs, [&](const results::Run& run) { return run.system == cell.entry.system; });
    }
  }
  for (const auto& side : sides) side.index.save(side.folder / results::index_file_name);
  return results::compare_runs(std::move(sides[0].runs), std::move(sides[1].runs), rules,
                               results::Design::paired);
}

}  // namespace bridge::bench
