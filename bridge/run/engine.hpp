#pragma once

#include <deque>

#include "bridge/run/cluster.hpp"
#include "bridge/run/executor.hpp"
#include "bridge/run/run_request.hpp"

namespace bridge {

class SlurmExecutor;

/// How a bridge takes up a run that it has not started.
struct Attachment {
  /// Whether it renews the lease, retries and ends hopeless waits. Only a run of `submit` can be driven so:
  /// the cluster does not have the plan of any other.
  bool drives = false;
  bool reads_logs = false;
  bool fetches = false;
  /// A job is submitted again only if all its secrets are here.
  Variables secrets;
  /// May change where a job's results go.
  std::function<void(JobSpec&, const RunRequest&)> adjust;
};

/// Runs a plan of many jobs over one login. A job that needs another is added when that one has finished.
/// Jobs that are due together and have equal options, their Slurm job name too, go as one array.
class Engine {
public:
  /// Logs in only when the first cluster job is due. `local` runs the jobs that are marked local.
  Engine(Cluster& cluster, RunRequest request, Executor* local = nullptr);
  ~Engine();

  const std::string& run_id() const { return request_.run_id; }
  void add(JobSpec job);

  /// Returns when every job has finished. SIGINT and SIGTERM cancel them all; the jobs are then reported as
  /// cancelled, and later ones are not started. A bridge that has joined the run throws `Interrupted`
  /// instead. Throws if the cluster stays out of reach.
  RunRecord run(Observer& observer);
  /// Returns when every job is in Slurm's queue, or has been refused.
  RunRecord detach(Observer& observer);
  /// Takes up the jobs that the cluster has for this run.
  void attach(const Attachment& attachment);
  /// One look at an attached run.
  RunRecord glance(Observer& observer);

  void cancel(const std::string& job, const std::string& reason_code = "cancelled");
  /// Cancels what is left of an attached run, and gives Slurm a moment to end it.
  RunRecord cancel_attached();
  /// Why the whole run has been cancelled on the cluster; empty if it has not.
  std::string cancel_code() const;
  /// Where `job` runs, for its mailbox.
  Executor& executor_of(const std::string& job);
  /// How the run stands now.
  RunRecord record() const;

private:
  struct Relay;

  void drive(Observer& observer, const std::function<bool()>& done);
  void step(Observer& observer);
  void start_due_jobs(Observer& observer);
  void stop_for_signal();
  void abandon_jobs(Observer& observer);
  [[noreturn]] void give_up(const Error& error);
  bool owns_run() const;
  bool has_finished() const;
  RunRecord remembered_record();
  RunRecord conclude(Observer& observer);

  Cluster& cluster_;
  RunRequest request_;
  std::unique_ptr<SlurmExecutor> slurm_;
  Executor* local_;
  std::deque<JobSpec> waiting_;
  Strings order_;
  std::map<std::string, Executor*> live_;
  std::size_t live_locally_ = 0;
  std::map<std::string, JobRecord> finished_;
  std::map<std::string, std::string> cancelled_early_;
  /// Why everything is being cancelled; empty until then.
  std::string stop_code_;
  bool is_attached_ = false;
  bool is_abandoned_ = false;
  bool is_remembered_ = false;
};

}  // namespace bridge
