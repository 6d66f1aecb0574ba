#pragma once

#include <map>

#include "support/environment.hpp"
#include "support/files.hpp"
#include "support/time.hpp"

namespace bridge::bench {

/// Written before a run's first job is submitted, and removed once its results are filed. One that is found
/// at the start belongs to a bridge that has crashed, and leads to its jobs.
struct PendingRun {
  std::string run_id;
  std::string commit;
  /// The other commit of `--against`.
  std::string base_commit;
  /// Of all that decides what the jobs do.
  std::string fingerprint;
  /// The values of each cell, by its label.
  std::map<std::string, Variables> cells;
  /// Whether the work tree differed from `commit`.
  bool uncommitted = false;
  /// 0 if the ticket does not say.
  UnixTime started_at = 0;

  static std::optional<PendingRun> load(const fs::path& file);
  void save(const fs::path& file) const;
};

}  // namespace bridge::bench
