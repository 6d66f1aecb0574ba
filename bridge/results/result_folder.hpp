#pragma once

#include "bridge/results/compare/comparison.hpp"
#include "bridge/results/file_names.hpp"

namespace bridge::results {

/// The files of one run, not yet read.
struct StoredRun {
  std::vector<fs::path> files;
  /// That of its first file. Without an index, what the file's name and time suggest.
  IndexEntry entry;
  bool indexed = false;
  /// Whether its files were stored without being read, as `publish` does. An unknown format is then no error.
  bool may_be_opaque = false;
};

/// The runs in a folder, oldest first, or the one run of a file. "latest" copies are left out.
std::vector<StoredRun> list_runs(const fs::path& path);
/// The runs of these entries, which are in order.
std::vector<StoredRun> group_runs(const fs::path& folder, const std::vector<IndexEntry>& entries);
Run read_run(const StoredRun& stored);

}  // namespace bridge::results
