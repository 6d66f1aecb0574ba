#pragma once

#include <deque>

#include "bridge/engine/submission.hpp"
#include "bridge/engine/verdict.hpp"
#include "bridge/job/job_spec.hpp"

namespace bridge {

struct Batch;
struct Slot;

/// How much of a growing file on the cluster has been read.
struct Cursor {
  std::uint64_t offset = 0;
  std::string unfinished_line;

  /// Moves past `bytes`, and gives the lines that they complete.
  Strings take_lines(std::string_view bytes);
};

/// A job of the plan, through all its attempts.
struct TrackedJob {
  JobSpec spec;
  std::string key;
  /// See `describe_job`; empty until its stages are on the cluster.
  std::string description;
  /// The newest attempt at each task; null before the first.
  std::map<std::optional<int>, Slot*> latest;
  std::vector<Slot*> slots;
  /// A resumed run has jobs that its front door has yet to ask for.
  bool is_wanted = false;
  /// This bridge was not given the values, and so cannot submit it again.
  bool lacks_secrets = false;
  bool was_announced = false;
  std::optional<JobRecord> result;
  Cursor mailbox;

  bool is_array() const { return latest.begin()->first.has_value(); }
  /// The tasks of an array share the first attempt's folder.
  int folder_number(int attempt) const { return is_array() ? 1 : attempt; }
  /// Within the run's folder.
  std::string folder(int attempt) const {
    return "jobs/" + key + "." + std::to_string(folder_number(attempt));
  }
  std::string work_folder(int attempt) const;
};

/// What follows a verdict.
enum class Sequel {
  none,
  retry,
  /// It never reached the queue, and goes into a smaller batch.
  withdrawn,
};

/// One attempt at one task: one index of a batch.
struct Slot {
  Batch* batch = nullptr;
  TrackedJob* job = nullptr;
  int index = 0;
  std::optional<int> task;
  int attempt = 1;

  Evidence evidence;
  Cursor events_cursor;
  Cursor log_cursor;
  std::optional<TaskRecord> verdict;
  Sequel sequel = Sequel::none;
  bool verdict_is_stored = false;
  Clock::time_point decided_at;
  /// It has a verdict, and its log has been read to the end.
  bool is_closed = false;

  /// When Slurm is next asked about it, and the pause after that.
  std::optional<Clock::time_point> ask_at;
  Milliseconds ask_pause{0};
  /// When the first of the two witnesses, Slurm and the events, told of its end.
  std::optional<Clock::time_point> ending_since;
  std::string wait_reason;
  /// The limit that keeps it waiting, in words.
  std::string wait_limit;
  int hopeless_answers = 0;
  int releases = 0;
  /// See `TaskRecord::successors`.
  std::optional<Strings> successors;

  /// The id that sbatch gave to the job that has claimed it; empty before submission.
  const std::string& slurm_id() const;
  std::string path(std::string_view file) const;
  /// `outcome` with the facts of this attempt filled in.
  TaskRecord with_facts(TaskRecord outcome) const;
  bool may_retry(const TaskRecord& outcome) const;
  void conclude(TaskRecord outcome, Sequel next = Sequel::none);
};

/// One sbatch call: a job, a user's array, or jobs with equal options as the tasks of one array.
struct Batch {
  int number = 0;
  /// Tells this batch from one that another bridge has made under the same number.
  std::string token;
  slurm::Options options;
  /// Nodes that were at fault in earlier attempts.
  Strings avoided;
  std::deque<Slot> slots;

  Submission submission;
  Cursor cursor;
  Clock::time_point created_at = Clock::now();
  Clock::time_point last_heard = Clock::now();
  /// Whether `submission` is up to date enough to act on.
  bool is_known = false;

  bool is_array() const { return options.get("array").has_value(); }
  std::string folder() const { return "batches/" + std::to_string(number); }
};

/// What this bridge knows of a run on the cluster.
struct RunState {
  std::deque<TrackedJob> jobs;
  std::deque<Batch> batches;
  /// Why a job's key, or "all", was cancelled.
  std::map<std::string, std::string> cancel_codes;
  Cursor cancelled;
  bool reads_logs = true;
  /// When the last complete look at the run's files began. Waits are measured up to here, so that a broken
  /// link is not taken for silence.
  Clock::time_point looked_at;
  /// How long one witness is waited for: `SLURM_BRIDGE_PATIENCE`.
  Milliseconds patience = duration_from_env("SLURM_BRIDGE_PATIENCE", Seconds(20));

  TrackedJob* find_job(const std::string& name);
  TrackedJob& add_job(JobSpec spec);
  Slot& add_slot(Batch& batch, TrackedJob& job, int index, std::optional<int> task, int attempt);
  /// Forgets the batches from `number` on, which another bridge has published first.
  void drop_batches(int number);
  /// The slots of wanted jobs that are not closed.
  std::vector<Slot*> open_slots();
  /// Empty if it has not been cancelled.
  std::string cancel_code(const TrackedJob& job) const;
  /// The same for the run as a whole.
  std::string run_cancel_code() const;
  /// The attempt that a task is to have next; 0 if none is due.
  int next_attempt(const TrackedJob& job, const Slot* latest) const;
  /// How a job stands. Without `expects_retries`, a fault that could be retried is final.
  JobRecord record_of(const TrackedJob& job, bool expects_retries) const;

private:
  std::map<std::string, TrackedJob*> by_name_;
};

}  // namespace bridge
