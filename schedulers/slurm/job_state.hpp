#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace bridge::slurm {

enum class JobState {
  pending,
  /// On its way back into the queue.
  requeued,
  running,
  /// Its script has ended, and its nodes are tidying up.
  completing,
  /// Another cluster of a federation has taken it.
  revoked,
  /// Suspended, say, or a state that this release has never seen.
  other,
  completed,
  failed,
  cancelled,
  timed_out,
  node_failed,
  preempted,
  out_of_memory,
};

/// From Slurm's word, such as "NODE_FAIL".
JobState parse_job_state(std::string_view word);
inline bool is_final(JobState state) {
  return state >= JobState::completed;
}

/// The end that a line of Slurm's daemon tells of, if the line is about the job with this id.
std::optional<JobState> parse_daemon_note(const std::string& line, const std::string& job_id);

}  // namespace bridge::slurm
