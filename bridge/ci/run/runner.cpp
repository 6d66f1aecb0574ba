#include "bridge/ci/run/runner.hpp"

#include <algorithm>
#include <csignal>

#include "bridge/ci/compile/preview.hpp"
#include "bridge/ci/run/mailboxes.hpp"
#include "bridge/ci/run/schedule.hpp"
#include "bridge/ci/run/statuses.hpp"
#include "bridge/engine/verdict.hpp"
#include "bridge/git/command.hpp"
#include "bridge/run/coordinator.hpp"
#include "bridge/run/local_executor.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"
#include "transfer/ssh/ssh_settings.hpp"

namespace bridge::ci {
namespace {

constexpr std::size_t most_started_jobs = 2000;

/// The environment of a local job: the bridge's own, without its settings, its secrets and the variables of
/// the CI job that started it.
Variables local_environment(const Invocation& invocation) {
  Variables variables = without_git_location(current_environment());
  std::erase_if(variables, [&](const auto& variable) {
    const Strings prefixes{"SLURM_BRIDGE_", "SB_", "GITHUB_", "ACTIONS_", "RUNNER_", "INPUT_", "BUILDKITE"};
    return invocation.secrets.contains(variable.first) ||
           std::ranges::any_of(prefixes,
                               [&](const std::string& prefix) { return variable.first.starts_with(prefix); });
  });
  if (const auto tools = env_value("RUNNER_TOOL_CACHE")) variables["RUNNER_TOOL_CACHE"] = *tools;
  return variables;
}

/// The `--group` for a unit that cancels earlier ones. Through it, the engine cancels the jobs of an earlier
/// run even if that run's bridge is gone.
std::string engine_group(const Unit& unit) {
  const auto found =
      std::ranges::find(unit.concurrency, Concurrency::Policy::cancel_earlier, &Concurrency::policy);
  return found == unit.concurrency.end() ? "" : "ci " + found->group;
}

void set_pipeline_result(PipelineResult& run, const std::string& cancel_code) {
  const auto any = [&](const auto& test) { return std::ranges::any_of(run.jobs, test); };
  if (!cancel_code.empty()) {
    run.result = "cancelled";
    run.exit_code = *cancelled_outcome(cancel_code).exit_code;
  } else if (any([](const JobResult& job) { return job.result == "failure" && !job.tolerated; })) {
    run.result = "failure";
    run.exit_code = any(std::mem_fn(&JobResult::is_fault)) ? exit_bridge_failure : 1;
  } else if (any([](const JobResult& job) { return job.result == "cancelled" || job.result.empty(); })) {
    run.result = "cancelled";
    run.exit_code = 128 + SIGTERM;
  } else {
    run.result = any([](const JobResult& job) { return job.result == "blocked"; }) ? "blocked" : "success";
  }
}

std::vector<fs::path> key_files_of_all_sites(const Invocation& invocation) {
  std::vector<fs::path> files = key_files(invocation.site.endpoint);
  for (const auto& [name, site] : invocation.label_sites)
    std::ranges::copy(key_files(site.endpoint), std::back_inserter(files));
  return files;
}

class PipelineRunner final : Observer, Schedule::JobControl {
public:
  PipelineRunner(Unit pipeline, const Turn& turn, const Places& places, Observer& logs)
      : turn_(turn),
        invocation_(turn.invocation),
        run_id_(turn.request.run_id),
        places_(places),
        logs_(logs),
        printed_(turn.findings),
        local_(local_environment(invocation_)),
        sources_(invocation_.root, turn.artifacts, key_files_of_all_sites(invocation_)),
        store_(turn.artifacts),
        journal_(places.sites.home(), run_id_, [this] { coordinator_->disown(); }),
        mailboxes_(invocation_, sources_, store_, places.sites, journal_),
        statuses_(turn.plan.reports_status ? CommitStatuses::make(pipeline.name, pipeline.context) : nullptr),
        coordinator_(make_coordinator(run_id_, engine_group(pipeline))),
        concurrency_groups_(places.concurrency_groups, turn.plan.project, run_id_,
                            &places.concurrency_groups == &places.jobs),
        schedule_(std::move(pipeline), *this, concurrency_groups_) {}

  std::optional<PipelineResult> run() {
    catch_interrupts();
    if (!become_driver()) return std::nullopt;
    try {
      take_up();
      if (turn_.detaches && coordinator_->leave_when_queued(*this)) return leave();
      coordinator_->run(*this);
      if (!schedule_.has_ended()) run_jobs_after_cancel();
    } catch (...) {
      if (coordinator_->owns_run()) give_up();
      journal_.release();
      throw;
    }
    finish();
    return result_;
  }

private:
  std::unique_ptr<Coordinator> make_coordinator(const std::string& run_id, const std::string& group) {
    RunRequest request = turn_.request;
    request.run_id = run_id;
    request.group = group;
    request.has_new_id = !turn_.generation;
    request.owns_joined_run = turn_.generation.value_or(0) == 0;
    return std::make_unique<Coordinator>(places_.jobs, request, &local_);
  }

  bool become_driver() {
    if (&places_.sites.home() == &places_.jobs) coordinator_->open();
    if (!turn_.generation) {
      journal_.begin(turn_.plan);
      return true;
    }
    auto progress = journal_.claim(*turn_.generation, turn_.plan, invocation_.secrets);
    if (progress) progress_ = std::move(*progress);
    if (*turn_.generation > 0) coordinator_->disown();
    return progress.has_value();
  }

  void take_up() {
    for (const auto& [key, start] : progress_.starts) names_.insert(start.name);
    for (const auto& post : progress_.posts) restore_post(post, run_id_, places_.sites, store_);
    used_sites_ = progress_.other_sites();
    note_commits();
    if (!progress_.starts.empty()) schedule_.replay();
  }

  void give_up() {
    concurrency_groups_.leave_all();
    for (const auto& [name, job] : statuses_ ? live_ : decltype(live_)())
      statuses_->show(
          {.name = job->result().name, .result = "failure", .reason = "its bridge failed", .is_fault = true});
  }

  PipelineResult leave() {
    journal_.settle();
    journal_.release();
    PipelineResult result{run_id_, "running", 0, schedule_.results()};
    for (auto& job : result.jobs) {
      if (job.result.empty()) job.result = "running";
    }
    return result;
  }

  void run_jobs_after_cancel() {
    log::info("running the jobs that are to follow a cancel; another cancel ends them too");
    forget_interrupt();
    phase_ = Phase::after_cancel;
    coordinator_ = make_coordinator(run_after_cancel(run_id_), "");
    coordinator_->run(*this);
  }

  /// The bundles stay if another command may want them: a rerun, or one that has only the run's id or key.
  void finish() {
    const bool is_awaited = store_.awaits_artifacts();
    const bool keeps_bundles = is_awaited || turn_.generation || turn_.detaches || result_.exit_code != 0;
    for (const auto& job : statuses_ ? result_.jobs : std::vector<JobResult>()) statuses_->show(job);
    try {
      if (places_.sites.home().is_connected()) journal_.add(journal_line(result_, keeps_bundles));
      Strings sites = used_sites_;
      sites.emplace_back();
      places_.sites.tidy(sites, run_id_, keeps_bundles);
      if (phase_ == Phase::after_cancel) places_.sites.tidy(sites, run_after_cancel(run_id_), false);
      if (places_.sites.home().is_connected()) journal_.settle();
    } catch (const std::exception& error) {
      log::warn("{}", error.what());
    }
    if (is_awaited) log::warn("not every artifact has arrived; 'slurm-bridge fetch {}' gets them", run_id_);
  }

  void note_commits() {
    const Variables& commits = invocation_.repositories->commits();
    if (commits.size() > std::exchange(noted_commits_, commits.size())) journal_.add(commits_line(commits));
  }

  /// Warnings are printed once; the first error is thrown.
  void report_findings(const Findings& findings) {
    for (const auto& finding : findings) {
      if (finding.is_error) throw Error(finding.message, finding.hint);
      if (std::ranges::find(printed_, finding) == printed_.end())
        print_findings({printed_.emplace_back(finding)});
    }
  }

  void accept(const Expansion& expansion) override {
    report_findings(expansion.findings);
    for (const auto& [key, value] : expansion.meta_data) mailboxes_.set_meta_data(key, value);
  }

  void note_leaving(const std::string& unit, const std::string& cancel_code) override {
    journal_.add(leaving_line(unit, cancel_code));
  }

  std::optional<std::string> has_left(const std::string& unit) const override {
    const auto found = progress_.left.find(unit);
    return found == progress_.left.end() ? std::nullopt : std::optional(found->second);
  }

  bool was_started(const Job& job) const override {
    const auto found = progress_.starts.find(job.key);
    return found != progress_.starts.end() && !found->second.is_after_cancel;
  }

  bool may_start() const override { return phase_ == Phase::after_cancel || schedule_.cancel_code().empty(); }

  std::string new_name(const Unit& unit) {
    if (names_.size() >= most_started_jobs)
      throw Error("the pipeline has more than 2,000 jobs, which is the limit");
    const std::string plain = log::mask(unit.name);
    std::string name = plain;
    for (int uses = 2; !names_.insert(name).second; ++uses) name = fmt::format("{} #{}", plain, uses);
    return name;
  }

  bool reuse(JobRun& job) {
    const auto found = turn_.earlier->results.find(job.job().key);
    if (found == turn_.earlier->results.end() || found->second.result != "success") return false;
    if (!mailboxes_.reuse(job, *turn_.earlier, turn_.plan.rerun_of)) {
      log::warn("{}: its artifacts are gone, so it runs again", job.result().name);
      return false;
    }
    JobResult result = found->second;
    if (result.reused_from.empty()) result.reused_from = turn_.plan.rerun_of;
    result.reason = "it passed in the run " + result.reused_from;
    job.restore(result);
    return true;
  }

  std::shared_ptr<JobRun> start(const Unit& unit, bool may_reuse) override {
    const std::string& key = unit.job->key;
    std::optional<Label> placement;
    report_findings(check_job(*unit.job, invocation_, placement));
    const Site& site = invocation_.site_of(*placement);
    const std::string other_site = placement->local || &site == &invocation_.site ? "" : site.name;
    if (!placement->local && other_site.empty() && turn_.no_site) throw Error(*turn_.no_site);
    const bool is_adopted = progress_.starts.contains(key);
    const std::string name = is_adopted ? progress_.starts.at(key).name : new_name(unit);
    auto job = std::make_shared<JobRun>(name, *unit.job, *placement, invocation_, turn_.plan.project);
    mailboxes_.restore_uploads(*job, progress_);
    note_commits();
    const bool is_reused = !is_adopted && may_reuse && turn_.earlier && reuse(*job);
    if (progress_.results.contains(key)) {
      job->restore(progress_.results.at(key));
    } else if (is_reused) {
      journal_.add(journal_line(job->result()));
    } else if (is_adopted && placement->local) {
      job->fail(Error("it was running on the runner when its bridge ended, and is not run twice",
                      "'ci run --rerun-failed " + run_id_ + "' runs it again"));
    }
    if (!is_adopted)
      journal_.add(journal_line(JobStart{key, name, other_site, phase_ == Phase::after_cancel}));
    // Only the pipeline's own site serves the journal's lines and the job's requests in order.
    if (placement->local || !other_site.empty() || &places_.sites.home() != &places_.jobs) journal_.settle();
    start_next_allocation(job, engine_group(unit));
    started_.push_back(job);
    return job;
  }

  void submit(const std::shared_ptr<JobRun>& job, JobSpec spec) {
    if (!spec.executor.empty()) {
      coordinator_->add_site(places_.sites.cluster(spec.executor));
      if (!contains_item(used_sites_, spec.executor)) used_sites_.push_back(spec.executor);
    }
    spec.queue_timeout = turn_.plan.queue_timeout;
    const bool is_adopted = progress_.starts.contains(job->job().key);
    mailboxes_.open({job, spec.name, &coordinator_->executor_for(spec), spec.executor, coordinator_->run_id(),
                     is_adopted});
    coordinator_->add(std::move(spec));
    live_[job->running()] = job;
    if (is_adopted) adopted_.push_back(job->running());
    if (statuses_) statuses_->show(job->result().name, JobRecord());
  }

  void start_next_allocation(const std::shared_ptr<JobRun>& job, const std::string& group = {}) {
    try {
      if (auto spec = job->next(sources_)) {
        spec->group = group;
        submit(job, std::move(*spec));
      }
    } catch (const Error& error) {
      job->fail(error);
    }
    if (!job->has_ended()) return;
    const JobResult& result = job->result();
    if (!progress_.results.contains(result.key)) journal_.add(journal_line(result));
    if (statuses_) statuses_->show(result);
    if (result.is_fault) return log::failure(result.name + ": " + result.reason, result.hint);
    log::info("{}: {}{}", result.name, result.result,
              result.reason.empty() ? "" : " (" + result.reason + ")");
  }

  void cancel(JobRun& job, const std::string& code) override {
    job.cancel(cancelled_outcome(code).reason);
    // After a signal the engine cancels them all at once.
    if (job.running().empty() || interrupt_signal() != 0) return;
    // The coordinator would take a job that it has not yet passed on for one that was never submitted.
    if (contains_item(adopted_, job.running())) {
      late_cancels_[job.running()] = code;
    } else {
      coordinator_->cancel(job.running(), code);
    }
  }

  /// Once the engine has the jobs that an earlier bridge started, they can be served and cancelled.
  void tend_adopted_jobs() {
    for (const auto& name : std::exchange(adopted_, {})) {
      if (!live_.contains(name)) continue;
      if (!coordinator_->has_passed_on(name)) {
        adopted_.push_back(name);
        continue;
      }
      mailboxes_.catch_up(name);
      if (late_cancels_.contains(name)) coordinator_->cancel(name, late_cancels_[name]);
    }
  }

  void on_log(const std::string& job, std::optional<int> task, std::string_view bytes) override {
    logs_.on_log(job, task, log::mask(bytes));
  }

  void on_started(const JobRecord& job) override {
    log::info("{}: started {}", job.name,
              job.job_id.empty() ? "here" : "as job " + job.job_id + " on " + join(job.nodes, ", "));
    if (statuses_ && live_.contains(job.name)) statuses_->show(live_[job.name]->result().name, job);
  }

  void on_submitted(const std::string& /*slurm_id*/, const std::string& site,
                    const std::string& run) override {
    if (contains_item(used_sites_, site)) keep_showing_life(places_.sites.link(site, run));
  }

  void on_request(const std::string& job, const std::string& line) override {
    check_journal();
    if (live_.contains(job)) mailboxes_.serve(job, line);
  }

  void on_finished(const JobRecord& record) override {
    check_journal();
    if (interrupt_signal() == 0 && record.started_at != 0) mailboxes_.catch_up(record.name);
    const std::shared_ptr<JobRun> job = live_.extract(record.name).mapped();
    job->take(record);
    notice_cancel();
    start_next_allocation(job);
  }

  void notice_cancel() {
    // 'slurm-bridge cancel' stops the whole run, its local jobs too.
    const bool is_signalled = interrupt_signal() != 0 && coordinator_->owns_run();
    const std::string code = is_signalled ? signal_cancel_code() : coordinator_->cancel_code();
    if (code.empty()) return;
    phase_ == Phase::after_cancel ? schedule_.abort(code) : schedule_.cancel(code);
  }

  /// After a signal, the cancel comes first.
  void check_journal() {
    if (interrupt_signal() == 0) journal_.check();
  }

  void on_pause() override {
    check_journal();
    notice_cancel();
    take_artifacts();
    if (interrupt_signal() == 0) {
      tend_adopted_jobs();
      concurrency_groups_.renew_due();
    }
    schedule_.advance();
    show_waiting_jobs();
  }

  void show_waiting_jobs() {
    if (!statuses_ || Clock::now() < next_status_look_) return;
    next_status_look_ = Clock::now() + Seconds(1);
    for (const auto& job : coordinator_->record().jobs) {
      if (job.state == State::pending && live_.contains(job.name))
        statuses_->show(live_[job.name]->result().name, job);
    }
  }

  /// A job whose artifact does not arrive has failed, even if it ended a while ago.
  void take_artifacts() {
    for (const auto& [name, error] : store_.take_arrivals()) {
      const auto job = mailboxes_.job_of(name);
      if (!job) throw Error(error);
      job->note_fault(error);
      if (!job->has_ended()) continue;
      job->fail(error);
      log::failure(job->result().name + ": " + error.what(), error.hint());
    }
  }

  bool expects_jobs() const override {
    const bool is_cut_short = phase_ == Phase::main && !schedule_.cancel_code().empty();
    return (!schedule_.has_ended() && !is_cut_short) ||
           (store_.awaits_artifacts() && interrupt_signal() == 0);
  }

  /// The coordinator knows nothing of the jobs that ended under an earlier bridge.
  void add_restored_jobs(RunRecord& run) const {
    std::vector<JobRecord> jobs;
    for (const auto& job : started_) {
      const JobResult& result = job->result();
      if (progress_.results.contains(result.key) && result.reused_from.empty())
        jobs.insert(jobs.end(), result.allocations.begin(), result.allocations.end());
    }
    if (jobs.empty()) return;
    jobs.insert(jobs.end(), run.jobs.begin(), run.jobs.end());
    RunRecord whole = summarize_jobs(std::move(jobs));
    run.jobs = std::move(whole.jobs);
    static_cast<JobRecord&>(run) = whole;
  }

  void on_end(RunRecord& run) override {
    check_journal();
    if (phase_ == Phase::main) add_restored_jobs(run);
    notice_cancel();
    take_artifacts();
    // A signal may have come between an allocation's end and what follows it.
    for (const auto& job : started_) {
      if (job->has_ended()) continue;
      JobResult result = job->result();
      result.result = "cancelled";
      result.reason = cancelled_outcome(schedule_.cancel_code()).reason;
      job->restore(result);
    }
    schedule_.advance();
    result_ = {run_id_,
               "",
               0,
               schedule_.results(),
               store_.artifacts(),
               store_.annotations(),
               invocation_.repositories->commits()};
    set_pipeline_result(result_, schedule_.cancel_code());
    set_run_outcome(run, result_);
  }

  enum class Phase { main, after_cancel };

  const Turn& turn_;
  const Invocation& invocation_;
  const std::string& run_id_;
  const Places& places_;
  Observer& logs_;
  Findings printed_;
  LocalExecutor local_;
  Sources sources_;
  SharedStore store_;
  Journal journal_;
  Mailboxes mailboxes_;
  std::unique_ptr<CommitStatuses> statuses_;
  std::unique_ptr<Coordinator> coordinator_;
  ConcurrencyGroups concurrency_groups_;
  Schedule schedule_;
  Phase phase_ = Phase::main;
  /// What the earlier bridges of this run have done.
  Progress progress_;
  std::vector<std::shared_ptr<JobRun>> started_;
  /// By the name of the allocation that is running.
  std::map<std::string, std::shared_ptr<JobRun>> live_;
  /// The allocations that an earlier bridge may have submitted, until the engine has them; and their cancels.
  Strings adopted_;
  Variables late_cancels_;
  std::set<std::string> names_;
  Strings used_sites_;
  std::size_t noted_commits_ = 0;
  Clock::time_point next_status_look_;
  PipelineResult result_;
};

}  // namespace

std::string run_after_cancel(const std::string& run_id) {
  return run_id.substr(0, 90) + "-after";
}

std::optional<PipelineResult> drive_pipeline(Unit pipeline, const Turn& turn, const Places& places,
                                             Observer& logs) {
  return PipelineRunner(std::move(pipeline), turn, places, logs).run();
}

}  // namespace bridge::ci
