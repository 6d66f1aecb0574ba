#pragma once

#include "bridge/run/run_link.hpp"
#include "bridge/run/run_request.hpp"
#include "bridge/run/run_state.hpp"

namespace bridge {

inline constexpr int run_folder_format_version = 1;

class NoSuchRun : public Error {
public:
  using Error::Error;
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

}  // namespace bridge
