#pragma once

#include "bridge/remote/slurm_executor.hpp"
#include "bridge/serve/service.hpp"

namespace bridge::serve {

/// One service's allocations on one site. They are the jobs of ordinary runs, one for each day, which every
/// `serve` joins. So the engine submits each of them once, and nothing has to be kept on this machine.
class Ledger final : private Observer {
public:
  Ledger(Site site, const Service& service);

  const Site& site() const { return cluster_.site(); }
  /// Random, and stored on the cluster. Known after `refresh`.
  const std::string& site_id() const { return site_id_; }
  bool has_logged_in() const { return cluster_.logins() > 0; }

  /// Reads what other bridges have added. It does not ask Slurm.
  void refresh();
  /// Opens the runs that these jobs belong in, and lets go of older ones that have nothing left to do.
  void open_runs_of(const std::vector<CiJob>& jobs);
  std::vector<Allocation> allocations() const;

  void start(const CiJob& job, const Allocation& allocation, JobSpec spec);
  void withdraw(const Allocation& allocation, Withdrawal how, const std::string& reason_code);
  /// Follows the allocations. Returns false at once if none is live.
  bool advance(Milliseconds wait);
  /// Follows them until all that is under way has its answer, or `limit` has passed.
  void settle(Seconds limit);
  /// `settle`, with Slurm's word on each allocation.
  void catch_up(Seconds limit);
  /// Leaves on the cluster the list of the runs that have live allocations.
  void store_live_runs();
  /// After a fault: the next `refresh` logs in and reads everything again.
  void forget();

private:
  struct OpenRun {
    OpenRun(Cluster& cluster, RunRequest wanted) : request(std::move(wanted)), executor(cluster, request) {}

    RunRequest request;
    SlurmExecutor executor;
    /// When Slurm's word was last asked for, out of turn.
    Clock::time_point asked_at;
  };

  OpenRun& open(const std::string& run_id);
  OpenRun& run_of(const std::string& day);
  void reload(OpenRun& run);
  void ask_slurm(OpenRun& run);
  RunLink::RequestId list_runs(const Strings& live, const Strings& idle);

  void on_log(const std::string& job, std::optional<int> task, std::string_view bytes) override;
  void on_submitted(const std::string& slurm_id, const std::string& site, const std::string& run) override;
  void on_finished(const JobRecord& job) override;

  Cluster cluster_;
  /// Starts the id of each run.
  std::string prefix_;
  std::string project_;
  std::string site_id_;
  std::optional<RunLink> link_;
  std::map<std::string, OpenRun> runs_;
  /// By allocation.
  std::map<std::string, std::string> last_lines_;
};

}  // namespace bridge::serve
