#include "bridge/bench/session.hpp"

#include <algorithm>

#include "bridge/bench/against.hpp"
#include "bridge/bench/cell_watcher.hpp"
#include "bridge/results/dashboard.hpp"
#include "bridge/run/engine.hpp"
#include "bridge/run/run_store.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"
#include "transfer/ssh_settings.hpp"

namespace bridge::bench {
namespace {

std::string digest_of(const Strings& parts) {
  return sha256_hex(join(parts, std::string(1, '\0'))).substr(0, 16);
}

/// Starts that would do the same work share this folder, with its lock and its ticket.
fs::path desk_for(const BenchRequest& request, const Site& site) {
  Strings identity = request.only;
  std::ranges::sort(identity);
  append(identity, {request.suite.name, site.name, request.base_commit.empty() ? "" : "against"});
  return request.out / private_folder_name / digest_of(identity);
}

JobSpec job_for_cell(const BenchRequest& request, const Cell& cell, const Site& site) {
  const Suite& suite = request.suite;
  const std::string subfolder = request.checkout.subfolder();
  CellPlan plan = plan_cell(suite, cell, request.checkout.provenance.commit);
  JobSpec job = request.base_commit.empty() ? measuring_job(std::move(plan), subfolder)
                                            : alternating_job(plan_cell(suite, cell, request.base_commit),
                                                              std::move(plan), subfolder, suite.rounds);
  job.options.merge(request.options);
  if (!job.options.get("job-name")) job.options.set("job-name", printable(suite.name));
  job.environment.merge(context_variables(request.checkout.provenance));
  job.image = job.image.empty() ? "" : resolve_image(request.config, job.image);
  return resolve_job(std::move(job), site);
}

class Session {
public:
  Session(Cluster& cluster, const BenchRequest& request)
      : cluster_(cluster),
        request_(request),
        suite_(request.suite),
        commit_(request.checkout.provenance.commit),
        desk_(desk_for(request, cluster.site())),
        history_(request.out, suite_.name) {
    if (suite_.publish && request.base_commit.empty()) publisher_.emplace(suite_.publish->options);
  }

  BenchOutcome run() {
    std::vector<Cell> cells = select_cells(suite_, request_.only);
    jobs_ = jobs_for_cells(request_, cells, cluster_.site());
    FileLock lock(desk_ / "lock");
    if (!lock.try_acquire()) return {.skipped = "another bench is running this suite"};

    std::optional<Ticket> ticket = Ticket::load(ticket_file());
    if (ticket && !take_up(*ticket)) ticket.reset();
    check_interrupt();
    if (ticket) {
      log::info("taking up run {}, which an earlier start left behind", ticket->run_id);
      std::erase_if(cells, [&](const Cell& cell) { return !ticket->cells.contains(cell.label); });
    } else {
      keep_due(cells);
    }
    if (!cells.empty()) measure(ticket ? *ticket : new_ticket(cells), cells);
    if (publisher_ && interrupt_signal() == 0) publish();
    return std::move(outcome_);
  }

private:
  fs::path ticket_file() const { return desk_ / "ticket.json"; }

  std::string fingerprint() const {
    Strings parts = request_.options.arguments();
    append(parts, {suite_.fingerprint, commit_, request_.base_commit, std::to_string(suite_.rounds),
                   request_.checkout.subfolder()});
    return digest_of(parts);
  }

  Ticket new_ticket(const std::vector<Cell>& cells) const {
    Ticket ticket{choose_run_id({}), commit_, request_.base_commit, fingerprint()};
    for (const auto& cell : cells) ticket.cells[cell.label] = cell.values;
    return ticket;
  }

  void drop_settled(std::vector<Cell>& cells) const {
    auto standings = history_.standings(commit_);
    std::erase_if(cells, [&](const Cell& cell) {
      return (request_.if_changed && standings[cell.label] == History::Standing::measured) ||
             (request_.rerun_failed && standings[cell.label] != History::Standing::failed);
    });
  }

  void keep_due(std::vector<Cell>& cells) {
    if (!request_.rerun_failed) drop_settled(cells);
    if (publisher_ && !cells.empty()) {
      try {
        history_.fetch_from(*publisher_);
      } catch (const Error& error) {
        log::warn("the history on the results server is out of reach: {}", error.what());
      }
    }
    drop_settled(cells);
    if (!cells.empty()) return;
    outcome_.skipped =
        request_.rerun_failed ? "no cell has failed at this commit" : "this commit is already measured";
  }

  RunRequest run_request(const Ticket& ticket) const {
    RunRequest run = request_.run;
    run.run_id = ticket.run_id;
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

  void measure(const Ticket& ticket, const std::vector<Cell>& cells) {
    std::vector stages{stage_work_tree()};
    std::optional<TwoTrees> both;
    if (!ticket.base_commit.empty()) {
      stages = both.emplace(request_.checkout, ticket.base_commit, *stages[0], suite_.include).stages();
    } else if (request_.checkout.has_uncommitted_changes()) {
      log::warn("the work tree has uncommitted changes, and its results are filed under {}",
                commit_.substr(0, 7));
    }
    const results::Commit commit = describe(ticket.commit);
    CellWatcher watcher(suite_.name, ticket, desk_ / "incoming", request_.out / "logs");
    Engine engine(cluster_, run_request(ticket));
    for (const auto& cell : cells) {
      JobSpec& job = jobs_.at(cell.label);
      job.stages = stages;
      job.fetch_to = watcher.folder_for(job.name);
      engine.add(std::move(job));
    }
    ticket.save(ticket_file());
    log::info("run {}: {} cell{} of {}", ticket.run_id, cells.size(), cells.size() == 1 ? "" : "s",
              suite_.name);

    outcome_.run_id = ticket.run_id;
    outcome_.cells = watcher.results(engine.run(watcher));
    if (both) {
      const std::string pair = ticket.base_commit.substr(0, 12) + "-" + ticket.commit.substr(0, 12);
      outcome_.comparison = compare_rounds(
          outcome_.cells, request_.out / "against" / cell_folder(suite_.name) / pair, suite_.rules);
    } else {
      file(outcome_.cells, commit);
    }
    clear_desk();
    try {
      if (!both) outcome_.comparison = history_.judge(ticket.run_id, suite_.rules);
    } catch (const Error& error) {
      outcome_.errors.emplace_back(error.what(), "restore or remove that file of the history");
    }
  }

  /// Whether a crashed start's run can go on as this one. If not, it is brought to its end here.
  bool take_up(const Ticket& ticket) {
    RunLink link(cluster_, ticket.run_id);
    RunState state;
    try {
      load_run(link, state);
      if (ticket.fingerprint == fingerprint() && state.run_cancel_code().empty()) return true;
      log::info("first finishing run {}, which an earlier start left behind", ticket.run_id);
      if (ticket.base_commit.empty()) {
        collect_leftovers(ticket, state);
      } else {
        // Nobody waits for the comparison of a pull request's earlier state.
        link.require("cancel run " + ticket.run_id, link.send({"cancel_jobs", "all", "superseded"}));
      }
    } catch (const NoSuchRun&) {
      log::debug("run {} never reached the cluster", ticket.run_id);
    }
    clear_desk();
    return false;
  }

  void collect_leftovers(const Ticket& ticket, const RunState& state) {
    if (state.jobs.empty()) return;
    const results::Commit commit = describe(ticket.commit);
    CellWatcher watcher(suite_.name, ticket, desk_ / "incoming", request_.out / "logs");
    Engine engine(cluster_, run_request(ticket));
    Variables secrets;
    for (const auto& [label, job] : jobs_) secrets.insert(job.secrets.begin(), job.secrets.end());
    for (const auto& stored : state.jobs) {
      // The engine adopts the job of this name, which has its command on the cluster.
      JobSpec job = stored.spec;
      fill_secrets(job, secrets);
      std::tie(job.command, job.is_resolved, job.retries) = std::tuple(Strings{"false"}, true, 0);
      job.fetch_to = watcher.folder_for(job.name);
      engine.add(std::move(job));
    }
    auto cells = watcher.results(engine.run(watcher));
    file(cells, commit);
    report_failures(cells);
  }

  results::Commit describe(const std::string& id) const {
    results::Commit commit = results::describe_commit(request_.checkout.top, id, history_.index());
    commit.repository = request_.checkout.provenance.repository;
    return commit;
  }

  void file(std::vector<CellResult>& cells, const results::Commit& commit) {
    const auto filed = history_.file(cells, commit, suite_.publish && suite_.publish->latest);
    if (publisher_ && !filed.empty()) publisher_->enqueue(filed, history_.index());
  }

  void clear_desk() const {
    fs::remove(ticket_file());
    fs::remove_all(desk_ / "incoming");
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
  fs::path desk_;
  History history_;
  std::optional<results::Publisher> publisher_;
  std::map<std::string, JobSpec> jobs_;
  BenchOutcome outcome_;
};

}  // namespace

std::map<std::string, JobSpec> jobs_for_cells(const BenchRequest& request, const std::vector<Cell>& cells,
                                              const Site& site) {
  constexpr std::size_t most_named_singly = 16;
  std::map<std::string, JobSpec> jobs;
  std::set<std::optional<std::string>> names;
  for (const auto& cell : cells)
    names.insert((jobs[cell.label] = job_for_cell(request, cell, site)).options.get("job-name"));
  if (names.size() <= most_named_singly) return jobs;
  // The tasks of an array have one name.
  log::info("so that they can go as arrays, the jobs of this large suite are all called {}",
            request.suite.name);
  for (auto& [label, job] : jobs) job.options.set("job-name", printable(request.suite.name));
  return jobs;
}

BenchOutcome run_suite(Cluster& cluster, const BenchRequest& request) {
  return Session(cluster, request).run();
}

}  // namespace bridge::bench
