#pragma once

#include "bridge/job/run_request.hpp"
#include "bridge/remote/run_link.hpp"
#include "bridge/remote/run_state.hpp"

namespace bridge {

inline constexpr int run_folder_format_version = 1;

/// The status of any request to a run that has no folder.
inline constexpr int exit_no_such_run = 66;

/// The run's folder lacks a part, or has one that cannot be read.
class DamagedRun : public Error {
public:
  using Error::Error;
};

class NoSuchRun : public DamagedRun {
public:
  using DamagedRun::DamagedRun;
};

/// A run's `run.json`.
struct RunHeader {
  RunRequest request;
  /// Random; tells the bridge that made the run from one that joins it.
  std::string creator;

  std::string encode() const;
  static RunHeader decode(const std::string& text, const std::string& run_id);
};

std::string encode_batch(const Batch& batch);
/// A line of a batch's `verdicts`.
std::string encode_verdict(const Slot& slot);

struct StoredRun {
  RunHeader header;
  /// Set once the run has been closed.
  std::optional<RunRecord> record;
  /// How long ago a bridge last watched it.
  Seconds unwatched{0};
};

/// Reads the run's folder, and adds the batches that `state` lacks.
StoredRun load_run(RunLink& link, RunState& state);
/// Cancels a run by what the queue says of it, without its folder. Gives the ids of the jobs that it had.
Strings cancel_unrecorded_run(Cluster& cluster, const std::string& run_id);

}  // namespace bridge
