#pragma once

#include <deque>

#include "bridge/run/cluster.hpp"
#include "bridge/run/executor.hpp"
#include "bridge/run/run_request.hpp"

namespace bridge {

class SlurmExecutor;

/// Runs a plan of many jobs over one login. A job that needs another is added when that one has finished.
class Engine {
public:
  /// Logs in only when the first cluster job is due. `local` runs the jobs that are marked local.
  Engine(Cluster& cluster, RunRequest request, Executor* local = nullptr);
  ~Engine();

  const std::string& run_id() const { return request_.run_id; }
  void add(JobSpec job);
  /// Returns when every job has finished. SIGINT and SIGTERM cancel them all; the jobs are then reported as
  /// cancelled, and later ones are not started. Throws if the cluster stays out of reach.
  RunRecord run(Observer& observer);
  /// Returns when every job is in Slurm's queue, or has been refused.
  RunRecord detach();
  /// Takes up the jobs that the cluster has for this run. `adjust` may change where results go.
  void attach(const std::function<void(JobSpec&)>& adjust);
  void cancel(const std::string& job, const std::string& reason_code = "cancelled");
  /// Where `job` runs, for its mailbox.
  Executor& executor_of(const std::string& job);
  /// How the run stands now.
  RunRecord record() const;

private:
  struct Relay;
  void drive(Observer& observer, const std::function<bool()>& done);
  void start_due_jobs(Observer& observer);
  void stop_for_signal(Observer& observer);

  Cluster& cluster_;
  RunRequest request_;
  std::unique_ptr<SlurmExecutor> slurm_;
  Executor* local_;
  std::deque<JobSpec> waiting_;
  Strings order_;
  std::map<std::string, Executor*> live_;
  std::map<std::string, JobRecord> finished_;
  std::map<std::string, std::string> cancelled_early_;
};

}  // namespace bridge
