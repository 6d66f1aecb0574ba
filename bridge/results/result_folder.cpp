#include "bridge/results/result_folder.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "support/error.hpp"

namespace bridge::results {
namespace {

UnixTime modified_at(const fs::path& file) {
  struct stat status{};
  return ::stat(file.c_str(), &status) == 0 ? status.st_mtime : 0;
}

Strings files_below(const fs::path& folder) {
  Strings names = visible_files(folder);
  std::erase_if(names,
                [](const std::string& name) { return is_outside_history(name) || !may_hold_results(name); });
  std::ranges::sort(names, {}, padded_numbers);
  return names;
}

/// Orders the files that no index lists by their time if their names hold commits, and else by name.
std::vector<StoredRun> unindexed_runs(const fs::path& folder, const Strings& names, const Index& index) {
  std::vector<StoredRun> runs;
  std::set<std::string> with_originals;
  const auto is_latest_copy = [](const std::string& name) {
    return contains(fs::path(name).filename().string(), "latest");
  };
  for (const auto& name : names) {
    if (!is_latest_copy(name)) with_originals.insert(guess_from_name(name).system);
  }
  for (const auto& name : names) {
    IndexEntry entry = guess_from_name(name);
    if (index.find_file(name) != nullptr || (is_latest_copy(name) && with_originals.contains(entry.system)))
      continue;
    entry.measured_at = modified_at(folder / name);
    runs.push_back({{folder / name}, std::move(entry)});
  }
  if (std::ranges::any_of(runs, [](const StoredRun& run) { return !run.entry.commit.empty(); })) {
    std::ranges::stable_sort(runs, {}, [](const StoredRun& run) { return run.entry.measured_at; });
  }
  return runs;
}

}  // namespace

std::vector<StoredRun> group_runs(const fs::path& folder, const std::vector<IndexEntry>& entries) {
  std::set<std::string> suites;
  for (const auto& entry : entries) suites.insert(entry.suite);
  std::vector<StoredRun> runs;
  std::map<Strings, std::size_t> positions;
  auto first_site = first_sites(entries);
  for (auto entry : entries) {
    const fs::path file = folder / entry.file;
    const bool is_readable =
        !entry.file.empty() && !entry.opaque && may_hold_results(file) && fs::exists(file);
    if (!is_readable && entry.failure.empty()) continue;
    if (entry.suite.empty())
      entry.system = guess_from_name(entry.series.empty() ? entry.file : entry.series).system;
    if (!entry.suite.empty() && suites.size() > 1) entry.system = trim(entry.suite + " " + entry.system);
    if (!entry.site.empty() && entry.site != first_site[entry.suite])
      entry.system = trim(entry.system + " on " + entry.site);
    const Strings job{entry.system, entry.commit, entry.run_id.empty() ? entry.file : entry.run_id};
    const auto [position, is_new] = positions.try_emplace(job, runs.size());
    if (is_new) runs.push_back({{}, entry, true, entry.suite.empty() || entry.measured_at == 0});
    if (is_readable) runs[position->second].files.push_back(file);
  }
  return runs;
}

std::vector<StoredRun> list_runs(const fs::path& path) {
  if (!fs::is_directory(path)) {
    const Index index = Index::load(path.parent_path() / index_file_name);
    const IndexEntry* entry = index.find_file(path.filename());
    StoredRun run{{path}, entry != nullptr ? *entry : guess_from_name(path.filename()), entry != nullptr};
    if (run.entry.suite.empty()) run.entry.system = guess_from_name(path.filename()).system;
    return {run};
  }
  const Index index = Index::load(path / index_file_name);
  std::vector<StoredRun> runs = unindexed_runs(path, files_below(path), index);
  std::map<std::string, std::string> indexed_systems;
  std::set<std::string> latest_copies;
  for (const auto& entry : index.ordered()) latest_copies.insert(without_gz(entry.series));
  std::erase_if(runs,
                [&](const StoredRun& run) { return latest_copies.contains(without_gz(run.entry.file)); });
  const auto indexed = group_runs(path, index.ordered());
  // Give the results from before the index the same system names as the indexed ones, so that they form one
  // series.
  for (const auto& run : indexed) indexed_systems[guess_from_name(run.entry.file).system] = run.entry.system;
  for (auto& run : runs) {
    if (const auto known = indexed_systems.find(run.entry.system); known != indexed_systems.end())
      run.entry.system = known->second;
  }
  runs.insert(runs.end(), indexed.begin(), indexed.end());
  if (runs.empty()) throw Error(path.string() + " holds no result files", "check the folder's name");
  return runs;
}

Run read_run(const StoredRun& stored) {
  Run run{.system = stored.entry.system, .hardware = stored.entry.gpu, .job_failure = stored.entry.failure};
  run.machine = stored.entry.machine;
  run.machine.insert(
      {{"node", stored.entry.node}, {"gpu", stored.entry.gpu}, {"driver", stored.entry.driver}});
  std::erase_if(run.machine, [](const auto& fact) { return fact.second.empty(); });
  std::set<std::string> names;
  for (const auto& path : stored.files) {
    ResultFile file;
    try {
      file = read_result_file(path);
    } catch (const UnknownFormat&) {
      if (!stored.may_be_opaque && run.job_failure.empty()) throw;
    } catch (const Error&) {
      // A job that failed may well have left half a file, and the run already says that it failed.
      if (run.job_failure.empty()) throw;
    }
    if (run.hardware.empty()) run.hardware = file.hardware;
    for (auto& measurement : file.measurements) {
      if (stored.files.size() > 1 && !names.insert(measurement.name).second) {
        measurement.name += " (" + guess_from_name(path.filename()).system + ")";
      }
      run.measurements.push_back(std::move(measurement));
    }
  }
  return run;
}

}  // namespace bridge::results
