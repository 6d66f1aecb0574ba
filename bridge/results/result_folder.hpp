#pragma once

#include "bridge/results/compare/comparison.hpp"
#include "bridge/results/index.hpp"

namespace bridge::results {

/// The files of one run, not yet read.
struct StoredRun {
  std::vector<fs::path> files;
  /// That of its first file. Without an index, what the file's name and time suggest.
  IndexEntry entry;
  bool indexed = false;
  /// Whether nobody has looked inside its files, as `publish` does not. An unknown format is then no error.
  bool may_be_opaque = false;
};

/// Splits a file's name into what stays the same from run to run, as `system`, and the commit.
IndexEntry guess_from_name(const std::string& relative_path);
/// Whether a file of a folder is read as results: logs, pages, pictures and hidden files are not.
bool may_hold_results(const fs::path& file);

/// Whether `bench` keeps this path of its output folder apart from the history.
bool is_outside_history(const std::string& relative_path);

/// The runs in a folder, oldest first, or the one run of a file. "latest" twins are left out.
std::vector<StoredRun> list_runs(const fs::path& path);
/// The runs of these entries, which are in order.
std::vector<StoredRun> group_runs(const fs::path& folder, const std::vector<IndexEntry>& entries);
Run read_run(const StoredRun& stored);

/// Compares two files or folders. Files that no index describes are matched by name, less commits and dates.
Comparison compare_paths(const fs::path& base, const fs::path& next, const Rules& rules, Design design);
/// Judges the last run of each system against those before it.
Comparison compare_newest(const std::vector<StoredRun>& runs, const Rules& rules);

}  // namespace bridge::results
