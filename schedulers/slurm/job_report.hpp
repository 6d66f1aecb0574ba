#pragma once

#include "schedulers/slurm/job_state.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace bridge::slurm {

/// What squeue or sacct says of a job, or of one task of an array.
struct JobReport {
  /// The id that sbatch gave.
  std::string id;
  std::optional<int> task;
  JobState state = JobState::other;
  /// Slurm's word, without "by 1001" or "+".
  std::string state_name;
  /// Why it waits; see `parse_wait_reason`.
  std::string reason;
  /// 128 + N for a signal.
  std::optional<int> exit_code;
  UnixTime submitted_at = 0;
  /// While the job waits, the expected start.
  UnixTime started_at = 0;
  UnixTime ended_at = 0;
  Strings nodes;
  std::string folder;
  std::optional<std::uint64_t> peak_memory_bytes;
  bool step_ran_out_of_memory = false;
  /// Slurm has chosen it for preemption. With a grace time, it may still end in any state.
  bool was_preempted = false;
  /// A site's plugin may have given it more than the user asked for.
  bool has_several_partitions = false;

  bool has_ended() const { return is_final(state); }
};

/// Without "by 1001" or "+".
std::string plain_state(std::string_view text);
/// "7:0" and "0:9" (code and signal), or before 23.02 in squeue, a wait status.
std::optional<int> reported_exit_code(std::string_view text);
Strings reported_nodes(const std::string& text);
/// "1234K", "1.50G", or bytes.
std::optional<std::uint64_t> reported_bytes(const std::string& text);
/// "3", or "[3-5%2]" for tasks that never left the queue.
std::vector<int> accounted_tasks(const std::string& text);

/// squeue's option for the text that `parse_queue` reads.
std::string queue_format();
std::vector<JobReport> parse_queue(std::string_view text);
/// The nodes that are down or drained, from lines of "NAME STATE".
Strings parse_failed_nodes(std::string_view text);
/// sacct's arguments for the text that `parse_accounting` reads.
Strings accounting_arguments(const Strings& ids);
std::vector<JobReport> parse_accounting(std::string_view text);
/// Whether sacct's output says that the site keeps no accounts.
bool lacks_accounting(std::string_view text);

}  // namespace bridge::slurm
