#include "bridge/bench/session.hpp"

#include <algorithm>

#include "bridge/bench/against.hpp"
#include "bridge/bench/cell_watcher.hpp"
#include "bridge/history/history.hpp"
#include "bridge/remote/run_calls.hpp"
#include "bridge/results/dashboard/dashboard.hpp"
#include "bridge/run/coordinator.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"
#include "transfer/ssh/ssh_settings.hpp"

namespace bridge::bench {
namespace {

std::string digest_of(const Strings& parts) {
  return sha256_hex(join(parts, std::string(1, '\0'))).substr(0, 16);
}

/// The folder for the lock, the pending run and downloads. Invocations that would do the same work get the
/// same one.
fs::path progress_folder_for(const BenchRequest& request, const Site& site) {
  Strings identity = request.only;
  std::ranges::sort(identity);
  append(identity, {request.suite.name, site.name, request.base_commit.empty() ? "" : "against"});
  return request.out / private_folder_name / digest_of(identity);
}

class Session {
public:
  Session(Cluster& cluster, const BenchRequest& request)
      : cluster_(cluster),
        request_(request),
        suite_(request.suite),
        commit_(request.checkout.provenance.commit),
        progress_folder_(progress_folder_for(request, cluster.site())),
        history_(request.out, suite_.name, request.site_name) {
    if (suite_.publish && request.base_commit.empty()) publisher_.emplace(suite_.publish->options);
  }

  BenchOutcome run() {
    std::vector<Cell> cells = select_cells(suite_, request_.only);
    jobs_ = jobs_for_cells(request_, cells, cluster_.site());
    for (const auto& [label, job] : jobs_) secrets_.insert(job.secrets.begin(), job.secrets.end());
    FileLock lock(progress_folder_ / "lock");
    if (!lock.try_acquire()) return skip_while_locked();
    std::vector<fs::path> outputs{request_.out};
    if (suite_.publish && suite_.publish->options.to.host.empty())
      outputs.emplace_back(suite_.publish->options.to.folder);
    changes_ = uncommitted_changes(request_.checkout.top, outputs);
    if (!history_.has_first_site())
      history_.name_sites([&](const std::string& run_id) { return site_of_run(run_id); });

    std::optional<PendingRun> pending = PendingRun::load(pending_file());
    if (pending && !try_to_resume(*pending)) pending.reset();
    check_interrupt();
    if (pending) {
      log::info("taking up run {}, which an earlier start left behind", pending->run_id);
      std::erase_if(cells, [&](const Cell& cell) { return !pending->cells.contains(cell.label); });
    } else {
      keep_cells_to_measure(cells);
    }
    if (!cells.empty()) measure(pending ? *pending : new_pending_run(cells), cells);
    if (publisher_ && interrupt_signal() == 0) publish();
    return std::move(outcome_);
  }

private:
  fs::path pending_file() const { return progress_folder_ / "ticket.json"; }

  /// The outcome when an earlier `bench` still holds the lock. Under cron that one may have been stuck for
  /// days unnoticed, so this warns.
  BenchOutcome skip_while_locked() const {
    BenchOutcome outcome{.skipped = "another bench is running this suite"};
    std::string& alert = outcome.alerts.emplace_back("nothing was measured: an earlier start of " +
                                                     suite_.name + " has not ended");
    if (const auto pending = PendingRun::load(pending_file())) {
      const std::string age = format_span(pending->started_at, unix_now());
      alert += fmt::format(
          "{}. 'slurm-bridge status {}' shows its jobs, and queue-timeout in the suite limits their wait",
          age.empty() ? "" : " after " + age, pending->run_id);
    }
    return outcome;
  }

  /// The site of a run, from this machine's history of runs; empty if the run is not there.
  std::string site_of_run(const std::string& run_id) const {
    try {
      const auto runs = remembered_runs({.run_id = run_id}, 1);
      if (!runs.empty())
        return runs[0].site.name == cluster_.site().name ? request_.site_name
                                                         : without_user(runs[0].site.name);
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
    return {};
  }

  std::string fingerprint() const {
    Strings parts = request_.options.arguments();
    append(parts, {suite_.fingerprint, commit_, request_.base_commit, std::to_string(suite_.rounds),
                   request_.checkout.subfolder()});
    if (!changes_.empty()) parts.push_back(changes_);
    return digest_of(parts);
  }

  PendingRun new_pending_run(const std::vector<Cell>& cells) const {
    PendingRun pending{choose_run_id({}), commit_, request_.base_commit, fingerprint()};
    pending.uncommitted = !changes_.empty();
    pending.started_at = unix_now();
    for (const auto& cell : cells) pending.cells[cell.label] = cell.values;
    return pending;
  }

  void drop_unneeded_cells(std::vector<Cell>& cells) const {
    auto cell_statuses = history_.cell_statuses(commit_);
    std::erase_if(cells, [&](const Cell& cell) {
      return (request_.if_changed && changes_.empty() &&
              cell_statuses[cell.label] == History::CellStatus::measured) ||
             (request_.rerun_failed && cell_statuses[cell.label] != History::CellStatus::failed);
    });
  }

  void fetch_history() {
    try {
      if (publisher_) history_.fetch_from(*publisher_);
    } catch (const Error& error) {
      log::warn("the history on the results server is out of reach: {}", error.what());
    }
  }

  void keep_cells_to_measure(std::vector<Cell>& cells) {
    if (!request_.rerun_failed) drop_unneeded_cells(cells);
    if (!cells.empty()) fetch_history();
    drop_unneeded_cells(cells);
    if (!cells.empty()) return;
    outcome_.skipped =
        request_.rerun_failed ? "no cell has failed at this commit" : "this commit is already measured";
  }

  RunRequest run_request(const PendingRun& pending) const {
    RunRequest run = request_.run;
    run.run_id = pending.run_id;
    run.kind = "bench";
    run.provenance = request_.checkout.provenance;
    run.max_parallel = suite_.max_parallel;
    run.owns_joined_run = true;
    return run;
  }

  std::shared_ptr<const Stage> stage_work_tree() const {
    std::vector<fs::path> left_out = key_files(cluster_.site().endpoint);
    left_out.push_back(request_.out);
    if (suite_.publish) std::ranges::copy(suite_.publish->options.own_files(), std::back_inserter(left_out));
    return request_.checkout.stage(suite_.include, left_out);
  }

  void measure(const PendingRun& pending, const std::vector<Cell>& cells) {
    std::vector stages{stage_work_tree()};
    std::optional<TwoTrees> both;
    if (!pending.base_commit.empty())
      stages = both.emplace(request_.checkout, pending.base_commit, *stages[0], suite_.include).stages();
    outcome_.uncommitted = pending.uncommitted;
    append(outcome_.alerts, both ? both->warnings() : Strings());
    if (both && !pending.uncommitted && pending.base_commit == pending.commit)
      outcome_.alerts.push_back("both sides of --against are the commit " + pending.commit.substr(0, 7));
    if (!both && pending.uncommitted)
      outcome_.alerts.push_back(
          fmt::format("the work tree has uncommitted changes, so its results go to {}/{}, and neither into "
                      "the history nor to a server",
                      results::uncommitted_folder_name, pending.run_id));
    const results::Commit commit = describe(pending.commit);
    CellWatcher watcher = watcher_for(pending);
    Coordinator coordinator(cluster_, run_request(pending));
    for (const auto& cell : cells) {
      JobSpec& job = jobs_.at(cell.label);
      job.stages = stages;
      job.fetch_to = watcher.folder_for(job.name);
      coordinator.add(std::move(job));
    }
    pending.save(pending_file());
    log::info("run {}: {} cell{} of {}", pending.run_id, cells.size(), cells.size() == 1 ? "" : "s",
              suite_.name);

    outcome_.run_id = pending.run_id;
    outcome_.cells = watcher.results(coordinator.run(watcher), secrets_);
    results::Index apart;
    if (both) {
      const std::string pair = pending.base_commit.substr(0, 12) + "-" + pending.commit.substr(0, 12) +
                               (pending.uncommitted ? "-uncommitted" : "");
      outcome_.comparison = compare_rounds(
          outcome_.cells, request_.out / "against" / cell_folder(suite_.name) / pair, suite_.rules);
    } else {
      apart = store_results(outcome_.cells, commit, pending);
    }
    forget_pending_run();
    try {
      if (!both) outcome_.comparison = history_.compare_run(pending.run_id, suite_.rules, apart);
    } catch (const Error& error) {
      outcome_.errors.emplace_back(error.what(), "restore or remove that file of the history");
    }
  }

  /// Returns true if the run of a crashed `bench` does the same work as this one, and can be continued.
  /// Otherwise finishes or cancels that run.
  bool try_to_resume(const PendingRun& pending) {
    RunLink link(cluster_, pending.run_id);
    try {
      const StoredRun stored = load_run(link, 1).run;
      if (pending.fingerprint == fingerprint() && !stored.cancel_codes.contains(whole_run)) return true;
      log::info("first finishing run {}, which an earlier start left behind", pending.run_id);
      if (pending.base_commit.empty()) {
        collect_leftovers(pending, stored);
      } else {
        // It compares an earlier state of the pull request, which nobody needs any more.
        link.require("cancel run " + pending.run_id, cancel_jobs(link, {{{whole_run, "superseded"}}}));
      }
    } catch (const NoSuchRun&) {
      log::debug("run {} never reached the cluster", pending.run_id);
    }
    forget_pending_run();
    return false;
  }

  void collect_leftovers(const PendingRun& pending, const StoredRun& run) {
    if (run.batches.empty()) return;
    const results::Commit commit = describe(pending.commit);
    CellWatcher watcher = watcher_for(pending);
    Coordinator coordinator(cluster_, run_request(pending));
    for (JobSpec job : jobs_of(run)) {
      // The engine adopts the job of this name, which has its command on the cluster.
      fill_secrets(job, secrets_);
      std::tie(job.command, job.is_resolved, job.retries) = std::tuple(Strings{"false"}, true, 0);
      job.fetch_to = watcher.folder_for(job.name);
      coordinator.add(std::move(job));
    }
    auto cells = watcher.results(coordinator.run(watcher), secrets_);
    store_results(cells, commit, pending);
    report_failures(cells);
  }

  results::Commit describe(const std::string& id) const {
    results::Commit commit = results::describe_commit(request_.checkout.top, id, history_.index());
    commit.repository = request_.checkout.provenance.repository;
    return commit;
  }

  CellWatcher watcher_for(const PendingRun& pending) const {
    return {suite_.name, request_.site_name, pending, progress_folder_ / "incoming", history_.logs_folder()};
  }

  /// Stores the results. For uncommitted changes, which stay out of the history, returns their own index.
  results::Index store_results(std::vector<CellResult>& cells, const results::Commit& commit,
                               const PendingRun& pending) {
    if (pending.uncommitted) return history_.add_uncommitted_run(cells, commit, pending.run_id);
    // Another site may have become the first while the jobs ran.
    if (!history_.has_first_site() && interrupt_signal() == 0) fetch_history();
    const auto filed = history_.add_run(cells, commit, suite_.publish && suite_.publish->latest);
    if (publisher_ && !filed.empty()) publisher_->enqueue(filed, history_.index());
    return {};
  }

  void forget_pending_run() const {
    fs::remove(pending_file());
    fs::remove_all(progress_folder_ / "incoming");
  }

  void publish() {
    if (!publisher_->has_backlog()) return;
    try {
      outcome_.published = publisher_->flush();
      if (!suite_.publish->dashboard) return;
      const fs::path page = request_.out / results::dashboard_file_name;
      write_file(page,
                 results::make_dashboard(request_.out, {.title = suite_.name, .rules = suite_.rules}).html);
      publisher_->put({page, outcome_.published.emplace_back(results::dashboard_file_name)});
    } catch (const Error& error) {
      outcome_.errors.push_back(error);
    }
  }

  Cluster& cluster_;
  const BenchRequest& request_;
  const Suite& suite_;
  std::string commit_;
  /// See `uncommitted_changes`.
  std::string changes_;
  fs::path progress_folder_;
  History history_;
  std::optional<results::Publisher> publisher_;
  std::map<std::string, JobSpec> jobs_;
  Variables secrets_;
  BenchOutcome outcome_;
};

}  // namespace

BenchOutcome run_suite(Cluster& cluster, const BenchRequest& request) {
  return Session(cluster, request).run();
}

}  // namespace bridge::bench
