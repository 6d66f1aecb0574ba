#pragma once

#include <map>

#include "support/environment.hpp"
#include "support/files.hpp"
#include "support/time.hpp"

namespace bridge::bench {

/// A run whose results are not yet stored. Its file is written before the first job is submitted, and removed
/// once the results are in the history. If `bench` finds the file at its start, an earlier `bench` has
/// crashed, and the file leads to its jobs.
struct PendingRun {
  std::string run_id;
  std::string commit;
  /// The other commit of `--against`.
  std::string base_commit;
  /// A digest of everything that decides what the jobs do.
  std::string fingerprint;
  /// The values of each cell, by its label.
  std::map<std::string, Variables> cells;
  /// Whether the work tree differed from `commit`.
  bool uncommitted = false;
  /// 0 if the file is from a release that did not record it.
  UnixTime started_at = 0;

  static std::optional<PendingRun> load(const fs::path& file);
  void save(const fs::path& file) const;
};

}  // namespace bridge::bench
