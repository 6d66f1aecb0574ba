#include "bridge/results/result_folder.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "bridge/git/repository.hpp"
#include "support/error.hpp"

namespace bridge::results {
namespace {

constexpr const char* decimal_digits = "0123456789";

bool is_digits(std::string_view word) {
  return !word.empty() && word.find_first_not_of(decimal_digits) == std::string_view::npos;
}

/// Orders "night-9" before "night-10".
std::string padded_numbers(const std::string& name) {
  std::string padded;
  for (std::size_t at = 0; at < name.size();) {
    const std::size_t digits = std::min(name.find_first_not_of(decimal_digits, at), name.size()) - at;
    if (digits > 0) padded.append(20 - std::min<std::size_t>(digits, 20), '0');
    padded += name.substr(at, std::max<std::size_t>(digits, 1));
    at += std::max<std::size_t>(digits, 1);
  }
  return padded;
}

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

/// Files that no index lists go by their time where their names hold commits, else by name.
std::vector<StoredRun> unindexed_runs(const fs::path& folder, const Strings& names, const Index& index) {
  std::vector<StoredRun> runs;
  std::set<std::string> with_originals;
  const auto is_twin = [](const std::string& name) {
    return contains(fs::path(name).filename().string(), "latest");
  };
  for (const auto& name : names) {
    if (!is_twin(name)) with_originals.insert(guess_from_name(name).system);
  }
  for (const auto& name : names) {
    IndexEntry entry = guess_from_name(name);
    if (index.find_file(name) != nullptr || (is_twin(name) && with_originals.contains(entry.system)))
      continue;
    entry.measured_at = modified_at(folder / name);
    runs.push_back({{folder / name}, std::move(entry)});
  }
  if (std::ranges::any_of(runs, [](const StoredRun& run) { return !run.entry.commit.empty(); })) {
    std::ranges::stable_sort(runs, {}, [](const StoredRun& run) { return run.entry.measured_at; });
  }
  return runs;
}

std::set<std::string> systems_of(const std::vector<StoredRun>& runs) {
  std::set<std::string> systems;
  for (const auto& run : runs) systems.insert(run.entry.system);
  return systems;
}

void name_systems_by_file(std::vector<StoredRun>& runs) {
  for (auto& run : runs) run.entry.system = guess_from_name(run.entry.file).system;
}

/// "r7" and "sample-7" become "r" and "sample", but "cuda-A100" stays.
void drop_run_numbers(std::vector<StoredRun>& runs) {
  for (auto& run : runs) {
    std::string& system = run.entry.system;
    const std::string stem = system.substr(0, system.find_last_not_of(decimal_digits) + 1);
    if (!run.indexed && (stem.ends_with('-') || !contains(stem, "-")))
      system = stem.substr(0, stem.find_last_not_of('-') + 1);
  }
}

void match_systems(std::vector<StoredRun>& base, std::vector<StoredRun>& next) {
  const auto overlap = [&] {
    const auto known = systems_of(base);
    return std::ranges::any_of(next, [&](const StoredRun& run) { return known.contains(run.entry.system); });
  };
  if (systems_of(base) == systems_of(next)) return;
  const bool both_indexed = base[0].indexed && next[0].indexed;
  if (!overlap() && !both_indexed) {
    name_systems_by_file(base);
    name_systems_by_file(next);
  }
  if (systems_of(base) != systems_of(next)) {
    drop_run_numbers(base);
    drop_run_numbers(next);
  }
  if (overlap() || (both_indexed && systems_of(base).size() + systems_of(next).size() > 2)) return;
  for (auto* side : {&base, &next}) {
    for (auto& run : *side) run.entry.system.clear();
  }
}

std::vector<Run> read_runs(const std::vector<StoredRun>& stored) {
  std::vector<Run> runs;
  runs.reserve(stored.size());
  for (const auto& run : stored) runs.push_back(read_run(run));
  return runs;
}

}  // namespace

IndexEntry guess_from_name(const std::string& relative_path) {
  static const Strings counted{"", "run", "night", "nightly", "round", "day", "build", "commit", "rev"};
  std::string stem = fs::path(without_gz(relative_path)).replace_extension();
  for (const auto* separator : {"_", ".", "/", " ", ":"}) stem = replace_all(stem, separator, "-");
  IndexEntry entry{.file = relative_path};
  Strings kept;
  bool in_date = false;
  for (const auto& word : split(stem, '-')) {
    const std::string letters = word.substr(0, word.find_last_not_of(decimal_digits) + 1);
    const bool is_year =
        is_digits(word) && word.size() == 4 && word.starts_with("20") && contains(stem, word + "-");
    in_date = is_year || (in_date && is_digits(word));
    if (looks_like_commit(word)) {
      if (!is_digits(word) || word.size() == 40) entry.commit = word;
    } else if (is_digits(word) && !in_date && !kept.empty()) {
      contains_item(counted, kept.back()) ? kept.pop_back() : kept.push_back(word);
    } else if (!in_date && word != "latest" && (letters == word || !contains_item(counted, letters))) {
      kept.push_back(word);
    }
  }
  entry.system = join(kept, "-");
  return entry;
}

bool may_hold_results(const fs::path& file) {
  static const Strings other{".log", ".out", ".err", ".md",  ".html", ".css",
                             ".js",  ".png", ".svg", ".pdf", ".toml", ".txt"};
  const fs::path name = without_gz(file.filename());
  return !name.string().starts_with('.') && name != index_file_name &&
         !contains_item(other, name.extension().string());
}

bool is_outside_history(const std::string& relative_path) {
  return contains_item({"against", uncommitted_folder_name}, split_once(relative_path, '/').first);
}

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
  std::set<std::string> twins;
  for (const auto& entry : index.ordered()) twins.insert(without_gz(entry.series));
  std::erase_if(runs, [&](const StoredRun& run) { return twins.contains(without_gz(run.entry.file)); });
  const auto indexed = group_runs(path, index.ordered());
  // Results from before the index began continue in the lines of those that it lists.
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

Comparison compare_paths(const fs::path& base, const fs::path& next, const Rules& rules, Design design) {
  auto base_runs = list_runs(base);
  auto next_runs = list_runs(next);
  match_systems(base_runs, next_runs);
  if (!fs::is_directory(next)) {
    // One file against a history of many systems asks about its own system only, and is not its own history.
    const bool among_others = fs::is_directory(base) && base_runs.size() > 1;
    std::erase_if(base_runs, [&](const StoredRun& run) {
      std::error_code ignored;
      const bool is_itself =
          among_others && !run.files.empty() && fs::equivalent(run.files[0], next, ignored);
      return is_itself || run.entry.system != next_runs[0].entry.system;
    });
  }
  return compare_runs(read_runs(base_runs), read_runs(next_runs), rules, design);
}

Comparison compare_newest(const std::vector<StoredRun>& runs, const Rules& rules) {
  std::vector<Run> history;
  std::vector<Run> newest;
  std::map<std::string, std::size_t> taken;
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    const std::size_t age = taken[run->entry.system]++;
    if (age <= nightly_history) (age == 0 ? newest : history).push_back(read_run(*run));
  }
  std::ranges::reverse(history);
  std::ranges::reverse(newest);
  return compare_runs(std::move(history), std::move(newest), rules, Design::nightly);
}

}  // namespace bridge::results
