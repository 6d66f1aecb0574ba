#include "bridge/bench/history.hpp"

#include <algorithm>
#include <set>

#include "bridge/bench/cell_job.hpp"
#include "bridge/results/result_folder.hpp"
#include "support/log.hpp"

namespace bridge::bench {
namespace {

using results::Index;
using results::IndexEntry;

/// The longest beginning of the commit's id that stands in the name; empty if there is none.
std::string commit_in_name(const std::string& name, const std::string& commit) {
  constexpr std::size_t shortest = 7;
  for (std::size_t length = commit.size(); length >= shortest; --length) {
    if (contains(name, commit.substr(0, length))) return commit.substr(0, length);
  }
  return {};
}

/// False for a format that only the user's own tools read.
bool holds_results(CellResult& cell, const fs::path& file, const std::string& name) {
  if (!results::may_hold_results(name)) return false;
  try {
    results::read_result_file(file);
  } catch (const results::UnknownFormat&) {
    log::warn("{} is kept and not compared: its format is not known", name);
    return false;
  } catch (const Error& error) {
    cell.fail(Error(replace_all(error.what(), file.string(), name), error.hint()));
  }
  return true;
}

}  // namespace

void CellResult::fail(const Error& error) {
  if (has_failed()) return;
  entry.failure = error.what();
  hint = error.hint();
}

History::History(fs::path folder, std::string suite) : folder_(std::move(folder)), suite_(std::move(suite)) {}

FileLock History::locked() const {
  FileLock lock(folder_ / private_folder_name / "index.lock");
  lock.acquire();
  return lock;
}

Index History::index() const {
  return Index::load(folder_ / results::index_file_name);
}

std::map<std::string, History::Standing> History::standings(const std::string& commit) const {
  std::map<std::string, Standing> by_cell;
  for (const auto& entry : index().ordered()) {
    if (entry.suite == suite_ && entry.commit == commit)
      by_cell[entry.system] = entry.failure.empty() ? Standing::measured : Standing::failed;
  }
  return by_cell;
}

void History::fetch_from(results::Publisher& publisher) {
  const FileLock lock = locked();
  Index all = index();
  all.merge(publisher.fetch_missing(all, folder_));
  all.save(folder_ / results::index_file_name);
}

IndexEntry History::place(const CellResult& cell, const std::string& name, const Index& index,
                          bool with_twins) const {
  IndexEntry entry = cell.entry;
  const std::string id = commit_in_name(name, entry.commit);
  const std::string lasting = id.empty() ? name : replace_all(name, id, "latest");
  const std::string shelf =
      id.empty() ? "commits/" + (entry.commit.empty() ? entry.run_id : entry.commit.substr(0, 12)) + "/" : "";
  const auto is_in_name = [&](const auto& value) {
    return contains(to_lower(lasting), to_lower(value.second));
  };
  const auto is_taken = [&](const std::string& prefix) {
    const IndexEntry* other = index.find_file(shelf + prefix + name);
    return other != nullptr && (other->suite != entry.suite || other->system != entry.system);
  };
  std::string prefix;
  if (!std::ranges::all_of(entry.cell, is_in_name) || is_taken(""))
    prefix = cell_folder(cell_name(suite_, entry.system)) + "/";
  if (is_taken(prefix)) prefix = cell_folder(suite_) + "/" + prefix;
  entry.file = shelf + prefix + name;
  // A name without the commit is what readers on the server ask for, so it always stands for the newest.
  if (with_twins || id.empty()) entry.series = prefix + lasting;
  return entry;
}

/// A commit that is measured again adds to the history, though its files have the same names.
void History::set_aside(const IndexEntry& earlier, Index& index) const {
  IndexEntry moved = earlier;
  const fs::path original = folder_ / moved.file;
  index.remove(moved);
  if (!fs::exists(original)) return;
  if (!moved.failure.empty()) return static_cast<void>(fs::remove(original));
  moved.file = "repeats/" + cell_folder(moved.run_id) + "/" + moved.file;
  create_folders((folder_ / moved.file).parent_path());
  fs::rename(original, folder_ / moved.file);
  index.add(std::move(moved));
}

std::vector<results::Publication> History::file(std::vector<CellResult>& cells, const results::Commit& commit,
                                                bool with_twins) {
  const FileLock lock = locked();
  Index all = index();
  all.add(commit);
  std::vector<results::Publication> filed;
  for (auto& cell : cells) {
    std::set<std::string> opaque;
    for (const auto& name : cell.job.fetched) {
      if (!holds_results(cell, cell.folder / name, name)) opaque.insert(name);
    }
    for (const auto& name : cell.job.fetched) {
      IndexEntry entry = place(cell, name, all, with_twins);
      entry.opaque = opaque.contains(name);
      const IndexEntry* earlier = all.find(entry);
      // What a failed job has left never takes the place of a whole result.
      if (earlier != nullptr && earlier->failure.empty() && cell.has_failed()) continue;
      if (earlier != nullptr && earlier->run_id != entry.run_id) set_aside(*earlier, all);
      copy_whole(cell.folder / name, folder_ / entry.file);
      cell.files.push_back(entry.file);
      filed.push_back({folder_ / entry.file, entry});
      all.add(std::move(entry));
    }
    if (!cell.files.empty()) continue;
    all.add(cell.entry);
    filed.push_back({{}, cell.entry});
  }
  all.save(folder_ / results::index_file_name);
  return filed;
}

results::Comparison History::judge(const std::string& run_id, const results::Rules& rules) const {
  std::vector<IndexEntry> entries;
  std::set<std::string> reached;
  const auto all = index().ordered();
  // A run for an older commit is judged by what came before that commit.
  for (auto entry = all.rbegin(); entry != all.rend(); ++entry) {
    if (entry->suite != suite_) continue;
    if (entry->run_id == run_id) reached.insert(entry->system);
    if (reached.contains(entry->system)) entries.push_back(*entry);
  }
  std::ranges::reverse(entries);
  return results::compare_newest(results::group_runs(folder_, entries), rules);
}

}  // namespace bridge::bench
