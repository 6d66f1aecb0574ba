#pragma once

#include "bridge/remote/batcher.hpp"
#include "bridge/remote/judge.hpp"
#include "bridge/remote/run_store.hpp"
#include "bridge/remote/tracker.hpp"

namespace bridge {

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

/// Runs jobs on a cluster, in one run folder.
class SlurmExecutor final : public Executor {
public:
  SlurmExecutor(Cluster& cluster, RunRequest& request);

  void start(std::vector<JobSpec> jobs) override;
  void cancel(const std::string& job, const std::string& reason_code) override;
  void advance(Milliseconds wait, Observer& observer) override;
  void put(const std::string& job, const std::string& name, const fs::path& source) override;
  void get(const std::string& job, const std::string& name, const fs::path& target) override;

  /// Takes up a run that the cluster has, with all its jobs.
  void attach(const Attachment& attachment);
  /// One look at an attached run, and at its logs so far.
  void glance(Observer& observer);
  void cancel_all(const std::string& reason_code);
  std::string cancel_code() const { return state_.run_cancel_code(); }
  /// Throws unless Slurm has taken the cancels so far.
  void confirm_cancel();
  /// If the run's folder has gone, cancels its jobs by what the queue says. Whether it has.
  bool cancel_if_purged();
  /// Sends what is pending, and awaits it.
  void settle();
  /// Stores the run's final record; `settle` awaits it.
  void close(const RunRecord& record);

  /// Whether the run has a folder on the cluster, or a request for it is on its way.
  bool is_open() const { return is_open_; }
  bool is_closed() const { return stored_.record.has_value(); }
  bool has_connected() const { return link_.has_connected(); }
  /// Whether another bridge made the run.
  bool has_joined() const { return has_joined_; }
  /// Whether every job is in the queue or has finished.
  bool is_all_submitted();
  /// Whether an attached run has nothing more to show.
  bool is_over() const;
  /// How a job stands.
  JobRecord record_of(const std::string& job);
  RunRecord attached_record() const;

private:
  void open();
  void reload();
  void want_stored_jobs();
  void send_cancels();
  bool resolve_conflict();
  Clock::time_point round_deadline();
  void announce_starts(Observer& observer);
  void finish_jobs(Observer& observer);
  /// Whether the cluster has the run's whole plan, as it has of a `submit`.
  bool knows_all_jobs() const;
  bool expects_retries() const;
  bool is_watched_elsewhere() const;
  std::string mailbox_path(const std::string& job, const std::string& name);

  RunRequest& request_;
  RunLink link_;
  RunState state_;
  Batcher batcher_{state_, link_, request_};
  Submitter submitter_{state_, link_, request_};
  Poller poller_{state_, request_.run_id};
  Tracker tracker_{state_, link_, poller_};
  Judge judge_{state_, link_, request_, poller_, submitter_};
  std::optional<Attachment> attachment_;
  StoredRun stored_;
  Clock::time_point loaded_at_;
  bool is_open_ = false;
  bool has_joined_ = false;
};

}  // namespace bridge
