#include "bridge/ci/run/runner.hpp"

#include <algorithm>
#include <csignal>

#include "bridge/ci/run/schedule.hpp"
#include "bridge/ci/run/shared_store.hpp"
#include "bridge/engine/verdict.hpp"
#include "bridge/git/command.hpp"
#include "bridge/run/coordinator.hpp"
#include "bridge/run/local_executor.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"
#include "transfer/ssh/ssh_settings.hpp"

namespace bridge::ci {
namespace {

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
  return variables;
}

/// The `--group` for a unit that cancels earlier ones. Through it, the engine cancels the jobs of an earlier
/// run even if that run's bridge is gone.
std::string engine_group(const Unit& unit) {
  const auto found =
      std::ranges::find(unit.concurrency, Concurrency::Policy::cancel_earlier, &Concurrency::policy);
  return found == unit.concurrency.end() ? "" : "ci " + found->group;
}

bool is_all_local(const Preview& preview) {
  return std::ranges::all_of(preview.jobs,
                             [](const PlannedJob& job) { return job.placement && job.placement->local; });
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

class PipelineRunner final : Observer, Schedule::JobControl {
public:
  PipelineRunner(Unit pipeline, const Preview& preview, const Invocation& invocation,
                 const RunSettings& settings, Observer& logs)
      : invocation_(invocation),
        settings_(settings),
        logs_(logs),
        printed_(preview.findings),
        cluster_(invocation.site),
        this_machine_({.name = "this machine",
                       .endpoint = Endpoint{.transport = Transport::local},
                       .root = fs::absolute(state_folder())}),
        local_(local_environment(invocation)),
        sources_(invocation.root, settings.artifacts, key_files(invocation.site.endpoint)),
        store_(settings.artifacts),
        coordinator_(cluster_,
                     {.kind = "ci",
                      .project = settings.project,
                      .provenance = detect_provenance(invocation.root),
                      .group = engine_group(pipeline),
                      .lease = settings.lease},
                     &local_),
        is_local_(settings.no_site || is_all_local(preview)),
        concurrency_groups_(is_local_ ? this_machine_ : cluster_, settings.project, coordinator_.run_id(),
                            !is_local_),
        schedule_(std::move(pipeline), *this, concurrency_groups_) {}

  PipelineResult run() {
    try {
      coordinator_.run(*this);
    } catch (...) {
      concurrency_groups_.leave_all();
      throw;
    }
    tidy_up();
    return result_;
  }

private:
  void tidy_up() {
    try {
      if (!cluster_.is_connected()) return;
      cluster_.load("remote/pipelines.sh");
      const bool keeps_artifacts = store_.awaits_artifacts();
      cluster_.require("tidy up", {"tidy_pipeline", coordinator_.run_id(), keeps_artifacts ? "" : "mail"});
      if (keeps_artifacts) {
        log::warn("not every artifact has arrived; they stay as tar files in {}/runs/{}/mail/store",
                  cluster_.root(), coordinator_.run_id());
      }
    } catch (const std::exception& error) {
      log::warn("{}; 'slurm-bridge gc' removes what is left", error.what());
    }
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
    for (const auto& [key, value] : expansion.meta_data) store_.set_meta_data(key, value);
  }

  std::shared_ptr<JobRun> start(const Unit& unit) override {
    std::optional<Label> placement;
    report_findings(check_job(*unit.job, invocation_, placement));
    if (!placement->local && settings_.no_site) throw Error(*settings_.no_site);
    std::string name = log::mask(unit.name);
    if (const int uses = ++uses_of_name_[name]; uses > 1) name += fmt::format(" #{}", uses);
    auto job = std::make_shared<JobRun>(name, *unit.job, *placement, invocation_, settings_.project);
    start_next_allocation(job, engine_group(unit));
    return job;
  }

  void start_next_allocation(const std::shared_ptr<JobRun>& job, const std::string& group = {}) {
    try {
      if (auto spec = job->next(sources_)) {
        spec->group = group;
        spec->queue_timeout = settings_.queue_timeout;
        coordinator_.add(std::move(*spec));
        live_[job->running()] = started_[job->running()] = job;
      }
    } catch (const Error& error) {
      job->fail(error);
    }
    const JobResult& result = job->result();
    if (result.is_fault) {
      log::failure(result.name + ": " + result.reason, result.hint);
    } else if (job->has_ended()) {
      log::info("{}: {}{}", result.name, result.result,
                result.reason.empty() ? "" : " (" + result.reason + ")");
    }
  }

  void cancel(JobRun& job, const std::string& code) override {
    job.cancel(cancelled_outcome(code).reason);
    // After a signal the engine cancels them all at once.
    if (!job.running().empty() && interrupt_signal() == 0) coordinator_.cancel(job.running(), code);
  }

  void on_log(const std::string& job, std::optional<int> task, std::string_view bytes) override {
    logs_.on_log(job, task, log::mask(bytes));
  }

  void on_started(const JobRecord& job) override {
    log::info("{}: started {}", job.name,
              job.job_id.empty() ? "here" : "as job " + job.job_id + " on " + join(job.nodes, ", "));
  }

  void on_request(const std::string& job, const std::string& line) override {
    const auto found = live_.find(job);
    if (found == live_.end()) return;
    const auto answer = [&](const std::string& request) { return found->second->answer(request); };
    if (const auto fault = store_.serve(coordinator_.executor_of(job), job, line, answer))
      found->second->note_fault(*fault);
  }

  void on_finished(const JobRecord& record) override {
    const std::shared_ptr<JobRun> job = live_.extract(record.name).mapped();
    job->take(record);
    notice_cancel();
    start_next_allocation(job);
  }

  void notice_cancel() {
    if (interrupt_signal() != 0) schedule_.cancel(signal_cancel_code());
    // 'slurm-bridge cancel' stops the whole run, its local jobs too.
    if (const std::string code = coordinator_.cancel_code(); !code.empty()) schedule_.cancel(code);
  }

  void on_pause() override {
    notice_cancel();
    take_artifacts();
    if (interrupt_signal() == 0) concurrency_groups_.renew_due();
    schedule_.advance();
  }

  /// A job whose artifact does not arrive has failed, even if it ended a while ago.
  void take_artifacts() {
    for (const auto& [name, error] : store_.take_arrivals()) {
      JobRun& job = *started_.at(name);
      job.note_fault(error);
      if (!job.has_ended()) continue;
      job.fail(error);
      log::failure(job.result().name + ": " + error.what(), error.hint());
    }
  }

  bool expects_jobs() const override {
    return !schedule_.has_ended() || (store_.awaits_artifacts() && interrupt_signal() == 0);
  }

  void on_end(RunRecord& run) override {
    notice_cancel();
    take_artifacts();
    schedule_.advance();
    result_ = {coordinator_.run_id(), {}, 0, schedule_.results(), store_.artifacts(), store_.annotations()};
    set_pipeline_result(result_, schedule_.cancel_code());
    run.state = result_.exit_code == 0          ? State::succeeded
                : result_.result == "cancelled" ? State::cancelled
                                                : State::failed;
    run.exit_code = result_.exit_code;
    run.reason = "the pipeline's result is " + result_.result;
    run.reason_code = "pipeline_" + result_.result;
  }

  const Invocation& invocation_;
  const RunSettings& settings_;
  Observer& logs_;
  Findings printed_;
  Cluster cluster_;
  /// Keeps the concurrency groups of a pipeline that has no cluster.
  Cluster this_machine_;
  LocalExecutor local_;
  Sources sources_;
  SharedStore store_;
  Coordinator coordinator_;
  bool is_local_;
  ConcurrencyGroups concurrency_groups_;
  Schedule schedule_;
  std::map<std::string, std::shared_ptr<JobRun>> live_;
  /// By the name of each allocation, also once it has ended.
  std::map<std::string, std::shared_ptr<JobRun>> started_;
  std::map<std::string, int> uses_of_name_;
  PipelineResult result_;
};

}  // namespace

PipelineResult run_pipeline(Unit pipeline, const Preview& preview, const Invocation& invocation,
                            const RunSettings& settings, Observer& logs) {
  return PipelineRunner(std::move(pipeline), preview, invocation, settings, logs).run();
}

}  // namespace bridge::ci
