#include "bridge/bench/session.hpp"

#include <algorithm>

#include "bridge/bench/against.hpp"
#include "bridge/bench/alerts/delivery.hpp"
#include "bridge/bench/backfill.hpp"
#include "bridge/bench/cell_metrics.hpp"
#include "bridge/bench/cell_watcher.hpp"
#include "bridge/bench/job_set.hpp"
#include "bridge/bench/machine.hpp"
#include "bridge/bench/night_watch.hpp"
#include "bridge/history/history.hpp"
#include "bridge/remote/run_calls.hpp"
#include "bridge/results/dashboard/dashboard.hpp"
#include "bridge/run/coordinator.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"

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
  if (!request.commits.empty()) identity.emplace_back("commits");
  return request.out / private_folder_name / digest_of(identity);
}

class Session {
public:
  Session(Cluster& cluster, const BenchRequest& request,
          const std::function<void(const std::string&)>& print_alert)
      : cluster_(cluster),
        request_(request),
        suite_(request.suite),
        commit_(request.checkout.provenance.commit),
        progress_folder_(progress_folder_for(request, cluster.site())),
        history_(request.out, suite_.name, request.site_name),
        watch_(cluster, request, history_, progress_folder_),
        print_alert_(print_alert) {
    if (suite_.publish && request.base_commit.empty()) publisher_.emplace(suite_.publish->options);
  }

  BenchOutcome run() {
    try {
      work();
    } catch (const Error& error) {
      // A cluster that is out of reach is what `stale-after` is for.
      alert(error.what());
      for (const auto& another : outcome_.errors) log::failure(another.what(), another.hint());
      throw;
    }
    if (interrupt_signal() != 0) return std::move(outcome_);
    const auto failed = std::ranges::find_if(outcome_.cells, &CellResult::has_failed);
    alert(failed == outcome_.cells.end() ? outcome_.skipped
                                         : failed->job.name + ": " + failed->entry.failure);
    if (publisher_ && !is_server_down_) publish_conclusions();
    return std::move(outcome_);
  }

private:
  fs::path pending_file() const { return progress_folder_ / "ticket.json"; }

  void work() {
    std::vector<fs::path> outputs{request_.out};
    if (suite_.publish && suite_.publish->options.to.host.empty())
      outputs.emplace_back(suite_.publish->options.to.folder);
    changes_ = uncommitted_changes(request_.checkout.top, outputs);
    std::vector<Cell> cells = select_cells(suite_, request_.only);
    jobs_ = jobs_for_cells(request_, cells, changes_, cluster_.site());
    for (const auto& [label, cell] : jobs_) secrets_.insert(cell.job.secrets.begin(), cell.job.secrets.end());
    FileLock lock(progress_folder_ / "lock");
    if (!lock.try_acquire()) return skip_while_locked();
    if (!history_.has_first_site())
      history_.name_sites([&](const std::string& run_id) { return site_of_run(run_id); });

    if (!request_.commits.empty()) {
      measure_commits();
    } else {
      if (watch_.is_due() && !fs::exists(pending_file())) {
        log::info("first examining the run that an earlier start left behind");
        examine();
        outcome_.comparison.findings.clear();
      }
      measure_work_tree(cells);
    }
    if (interrupt_signal() != 0) return;
    if (!outcome_.cells.empty() && request_.base_commit.empty() && !outcome_.uncommitted) store_rules();
    // The results go first, since a bisection may take hours.
    if (publisher_) publish_results();
    if (watch_.is_due()) examine();
  }

  void measure_commits() {
    fetch_history();
    backfill(cluster_, request_, history_, progress_folder_ / "commits",
             [&](const std::string& id, std::vector<CellResult>& cells) {
               store_results(cells, describe(id), PendingRun());
               for (auto& cell : cells) {
                 cell.job.name = backfill_job_name(id, cell.job.name);
                 outcome_.run_id = cell.entry.run_id;
                 outcome_.cells.push_back(std::move(cell));
               }
             });
    if (outcome_.cells.empty()) outcome_.skipped = "these commits are already measured";
  }

  void measure_work_tree(std::vector<Cell>& cells) {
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
  }

  /// For `compare` and `report`.
  void store_rules() {
    try {
      results::Conclusions::update(request_.out, [&](results::Conclusions& conclusions) {
        conclusions.set_rules(suite_.name, suite_.own_rules);
      });
    } catch (const Error& error) {
      note_error(error);
    }
  }

  /// A damaged file may be met at several steps.
  void note_error(const Error& error) {
    const auto is_same = [&](const Error& other) { return std::string_view(other.what()) == error.what(); };
    if (std::ranges::none_of(outcome_.errors, is_same)) outcome_.errors.push_back(error);
  }

  void examine() {
    try {
      NightWatch::Report report = watch_.examine_due_run();
      outcome_.comparison = std::move(report.comparison);
      append(outcome_.comparison.warnings, report.notes);
      append(outcome_.cautions, report.warnings);
      needs_dashboard_ = true;
    } catch (const Error& error) {
      note_error(Error(error.what(), "restore or remove that file of the history"));
      // The next night is screened against the same history, and so finds what this one has.
      watch_.dismiss();
    }
  }

  /// `cause` says why this start has brought no result, if it has not.
  void alert(const std::string& cause) {
    if (!request_.base_commit.empty() || !request_.commits.empty()) return;
    try {
      if (suite_.alerts.stale_after) AlertBook(request_).check_staleness(history_.last_result_time(), cause);
      const auto print = [&](const std::string& text) { print_alert_(outcome_.alerts.emplace_back(text)); };
      for (const auto& error : deliver_alerts(request_, print)) note_error(error);
    } catch (const Error& error) {
      note_error(error);
    }
  }

  /// An earlier `bench` still holds the lock. Under cron that one may have been stuck for days unnoticed, so
  /// this warns.
  void skip_while_locked() {
    outcome_.skipped = "another bench is running this suite";
    std::string& caution = outcome_.cautions.emplace_back("nothing was measured: an earlier start of " +
                                                          suite_.name + " has not ended");
    if (const auto pending = PendingRun::load(pending_file())) {
      const std::string age = format_span(pending->started_at, unix_now());
      caution += fmt::format(
          "{}. 'slurm-bridge status {}' shows its jobs, and queue-timeout in the suite limits their wait",
          age.empty() ? "" : " after " + age, pending->run_id);
    }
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
    if (!cells.empty() || history_.has_unsent_decisions()) fetch_history();
    drop_unneeded_cells(cells);
    if (!cells.empty()) return;
    outcome_.skipped =
        request_.rerun_failed ? "no cell has failed at this commit" : "this commit is already measured";
  }

  void measure(const PendingRun& pending, const std::vector<Cell>& cells) {
    const auto work_tree = stage_work_tree(request_, cluster_.site());
    std::vector stages{work_tree};
    std::optional<CommitTree> base;
    if (!pending.base_commit.empty()) {
      base.emplace(request_.checkout, pending.base_commit, *work_tree, suite_.include);
      stages = {stage_side(base_side, *base->stage()), stage_side(next_side, *work_tree)};
    }
    outcome_.uncommitted = pending.uncommitted;
    append(outcome_.cautions, base ? base->warnings() : Strings());
    if (base && !pending.uncommitted && pending.base_commit == pending.commit)
      outcome_.cautions.push_back("both sides of --against are the commit " + pending.commit.substr(0, 7));
    if (!base && pending.uncommitted)
      outcome_.cautions.push_back(
          fmt::format("the work tree has uncommitted changes, so its results go to {}/{}, and neither into "
                      "the history nor to a server",
                      results::uncommitted_folder_name, pending.run_id));
    const results::Commit commit = describe(pending.commit);
    CellWatcher watcher = watcher_for(pending);
    JobSet jobs(cluster_, run_request_for(request_, pending.run_id), watcher);
    for (const auto& cell : cells) {
      CellJob& planned = jobs_.at(cell.label);
      planned.job.stages = stages;
      planned.job.fetch_to = watcher.folder_for(planned.job.name);
      // The base's build comes first.
      const std::string base_archive = base && !planned.builds.empty() ? planned.builds[0].archive : "";
      jobs.add(std::move(planned),
               [&](const Build& build) { return build.archive == base_archive ? base->stage() : work_tree; });
    }
    pending.save(pending_file());
    log::info("run {}: {} cell{} of {}", pending.run_id, cells.size(), cells.size() == 1 ? "" : "s",
              suite_.name);

    outcome_.run_id = pending.run_id;
    outcome_.cells = watcher.results(jobs.run(), secrets_);
    results::Index apart;
    if (base) {
      const std::string pair = pending.base_commit.substr(0, 12) + "-" + pending.commit.substr(0, 12) +
                               (pending.uncommitted ? "-uncommitted" : "");
      const std::string site = cells[0].site().empty() ? "" : "-" + cell_folder(request_.site_name);
      add_metrics(suite_, outcome_.cells, pending.base_commit);
      outcome_.comparison = compare_rounds(
          outcome_.cells, request_.out / "against" / cell_folder(suite_.name) / (pair + site), suite_.rules);
    } else {
      apart = store_results(outcome_.cells, commit, pending);
    }
    const bool is_examined = !base && !pending.uncommitted;
    if (is_examined) watch_.expect(pending.run_id, outcome_.cells);
    forget_pending_run();
    try {
      if (!base && !is_examined)
        outcome_.comparison = history_.compare_run(pending.run_id, suite_.rules, apart);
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
    Coordinator coordinator(cluster_, run_request_for(request_, pending.run_id));
    for (JobSpec job : jobs_of(run)) {
      // The engine adopts the job of this name, which has its command on the cluster.
      fill_secrets(job, secrets_);
      std::tie(job.command, job.is_resolved, job.retries) = std::tuple(Strings{"false"}, true, 0);
      job.fetch_to = watcher.folder_for(job.name);
      record_machine(job);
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
    add_metrics(suite_, cells, "");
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

  void publish_results() {
    if (!publisher_->has_backlog()) return;
    try {
      outcome_.published = publisher_->flush();
      needs_dashboard_ = true;
    } catch (const Error& error) {
      note_error(error);
      is_server_down_ = true;
    }
  }

  /// With them, a fresh machine knows what has been alerted of.
  void publish_conclusions() {
    const fs::path file = request_.out / results::conclusions_file_name;
    const fs::path sent =
        request_.out / private_folder_name / ("sent-" + digest_of({publisher_->options().to.description()}));
    try {
      if (fs::exists(file) && (!fs::exists(sent) || read_file(sent) != sha256_hex(read_file(file)))) {
        publisher_->exchange_conclusions(request_.out);
        write_file(sent, sha256_hex(read_file(file)));
        outcome_.published.emplace_back(results::conclusions_file_name);
        needs_dashboard_ = true;
      }
      if (!needs_dashboard_ || !suite_.publish->dashboard) return;
      const fs::path page = request_.out / results::dashboard_file_name;
      write_file(page,
                 results::make_dashboard(request_.out, {.title = suite_.name, .rules = suite_.rules}).html);
      publisher_->put({page, outcome_.published.emplace_back(results::dashboard_file_name)});
    } catch (const Error& error) {
      note_error(error);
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
  NightWatch watch_;
  const std::function<void(const std::string&)>& print_alert_;
  std::optional<results::Publisher> publisher_;
  bool is_server_down_ = false;
  bool needs_dashboard_ = false;
  std::map<std::string, CellJob> jobs_;
  Variables secrets_;
  BenchOutcome outcome_;
};

}  // namespace

void BenchOutcome::add(BenchOutcome other) {
  if (other.skipped.empty()) skipped.clear();
  if (run_id.empty()) run_id = other.run_id;
  uncommitted = uncommitted || other.uncommitted;
  append(cautions, other.cautions);
  append(alerts, other.alerts);
  append(published, other.published);
  std::ranges::move(other.cells, std::back_inserter(cells));
  std::ranges::move(other.errors, std::back_inserter(errors));
  comparison.add(std::move(other.comparison));
}

BenchOutcome run_suite(Cluster& cluster, const BenchRequest& request,
                       const std::function<void(const std::string&)>& print_alert) {
  return Session(cluster, request, print_alert).run();
}

}  // namespace bridge::bench
