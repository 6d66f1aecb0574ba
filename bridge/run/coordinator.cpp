#include "bridge/run/coordinator.hpp"

#include <algorithm>

#include "bridge/history/history.hpp"
#include "bridge/remote/slurm_executor.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"

namespace bridge {
namespace {

/// GitHub sends SIGTERM 7.5 s after its SIGINT, and a kill 2.5 s later.
constexpr Milliseconds clean_up_allowance{6000};

JobRecord cancelled_job(JobRecord job, const std::string& code) {
  if (job.tasks.empty()) job.tasks.emplace_back();
  const TaskRecord outcome = cancelled_outcome(code);
  for (auto& task : job.tasks) {
    if (has_ended(task.state)) continue;
    std::tie(task.state, task.exit_code, task.reason, task.reason_code) =
        std::tie(outcome.state, outcome.exit_code, outcome.reason, outcome.reason_code);
  }
  static_cast<TaskRecord&>(job) = summarize_tasks(job.tasks);
  if (job.succeeded()) {
    job.fetch_error = "the bridge was stopped before it had fetched the results";
    job.exit_code = outcome.exit_code;
  }
  return job;
}

}  // namespace

/// Keeps the engine's books, and passes everything on.
struct Coordinator::Relay final : Observer {
  Relay(Coordinator& owner, Observer& next) : coordinator(owner), observer(next) {}

  void on_log(const std::string& job, std::optional<int> task, std::string_view bytes) override {
    observer.on_log(job, task, bytes);
  }
  void on_started(const JobRecord& job) override { observer.on_started(job); }
  void on_request(const std::string& job, const std::string& line) override {
    observer.on_request(job, line);
  }
  bool expects_jobs() const override { return observer.expects_jobs(); }
  void on_finished(const JobRecord& job) override {
    if (const auto live = coordinator.live_.extract(job.name); live && live.mapped() == coordinator.local_)
      --coordinator.live_locally_;
    coordinator.finished_[job.name] = job;
    observer.on_finished(job);
  }

  Coordinator& coordinator;
  Observer& observer;
};

Coordinator::Coordinator(Cluster& cluster, RunRequest request, Executor* local)
    : cluster_(cluster), request_(std::move(request)), local_(local) {
  request_.may_exist = !request_.run_id.empty() || !request_.key.empty();
  request_.run_id = choose_run_id(request_);
  slurm_ = std::make_unique<SlurmExecutor>(cluster_, request_);
}

Coordinator::~Coordinator() = default;

void Coordinator::add(JobSpec job) {
  if (job.local && local_ == nullptr)
    throw Error("the job " + job.name + " is local, and this command runs none");
  waiting_.push_back(resolve_job(std::move(job), cluster_.site()));
  order_.push_back(waiting_.back().name);
}

void Coordinator::start_due_jobs(Observer& observer) {
  std::vector<JobSpec> for_cluster;
  std::vector<JobSpec> for_here;
  while (!waiting_.empty()) {
    JobSpec job = std::move(waiting_.front());
    waiting_.pop_front();
    if (live_.contains(job.name) || finished_.contains(job.name))
      throw Error("two jobs are named " + job.name, "give each its own name");
    const auto early = cancelled_early_.find(job.name);
    const std::string code = early == cancelled_early_.end() ? stop_code_ : early->second;
    if (!code.empty()) {
      observer.on_finished(cancelled_job({.name = job.name}, code));
      continue;
    }
    live_[job.name] = job.local ? local_ : slurm_.get();
    live_locally_ += job.local ? 1 : 0;
    (job.local ? for_here : for_cluster).push_back(std::move(job));
  }
  if (!for_cluster.empty()) slurm_->start(std::move(for_cluster));
  if (!for_here.empty()) local_->start(std::move(for_here));
}

void Coordinator::step(Observer& observer) {
  start_due_jobs(observer);
  const bool has_cluster_jobs = live_.size() > live_locally_ || is_attached_;
  if (live_locally_ > 0) local_->advance(Milliseconds(has_cluster_jobs ? 10 : 200), observer);
  // An open run is kept watched while only local jobs go on.
  const bool is_idle = live_.empty() && waiting_.empty() && observer.expects_jobs();
  if (is_idle) pause_for(Milliseconds(20));
  if (has_cluster_jobs || (slurm_->is_open() && (live_locally_ > 0 || is_idle))) {
    slurm_->advance(Milliseconds(!has_cluster_jobs || !waiting_.empty() ? 0
                                 : live_locally_ > 0                    ? 10
                                                                        : 200),
                    observer);
  }
  if (slurm_->has_connected() && !is_attached_ && !std::exchange(is_remembered_, true)) remembered_record();
}

void Coordinator::drive(Observer& observer, const std::function<bool()>& done) {
  catch_interrupts();
  Relay relay(*this, observer);
  while (!done()) {
    try {
      if (interrupt_signal() != 0 && stop_code_.empty()) {
        stop_for_signal();
        if (live_.size() > live_locally_ && !slurm_->has_connected()) abandon_jobs(relay);
      }
      check_interrupt();
      observer.on_pause();
      step(relay);
    } catch (const Interrupted&) {
      if (!owns_run()) throw;
      if (!stop_code_.empty()) abandon_jobs(relay);
    } catch (const Error& error) {
      if (slurm_->has_connected() && cluster_.is_connected() && slurm_->cancel_if_purged()) throw;
      give_up(error);
    } catch (const std::exception& error) {
      give_up(Error(error.what()));
    }
  }
}

bool Coordinator::owns_run() const {
  return !is_attached_ && (!slurm_->has_joined() || request_.owns_joined_run);
}

void Coordinator::stop_for_signal() {
  if (!owns_run()) {
    log::info("the run {} goes on; 'slurm-bridge cancel {}' ends it", run_id(), run_id());
    throw Interrupted();
  }
  stop_code_ = signal_cancel_code();
  begin_clean_up(clean_up_allowance);
  log::info("cancelling");
  if (slurm_->is_open()) slurm_->cancel_all(stop_code_);
  for (const auto& [job, executor] : live_) {
    if (executor == local_) local_->cancel(job, stop_code_);
  }
}

/// The time for cleaning up is over, or there is nothing to clean up.
void Coordinator::abandon_jobs(Observer& observer) {
  is_abandoned_ = true;
  begin_clean_up(Milliseconds(1000));
  if (slurm_->has_connected())
    log::warn("the cancel is not confirmed; 'slurm-bridge cancel {}' makes sure", run_id());
  while (!live_.empty() || !waiting_.empty()) {
    start_due_jobs(observer);
    if (live_.empty()) continue;
    const auto [job, executor] = *live_.begin();
    observer.on_finished(
        cancelled_job(executor == local_ ? JobRecord{.name = job} : slurm_->record_of(job), stop_code_));
  }
}

void Coordinator::give_up(const Error& error) {
  if (!slurm_->has_connected() || is_attached_) throw Error(error);
  const RunRecord run = record();
  Strings ids;
  for (const auto& job : run.jobs) {
    if (!has_ended(job.state) && !job.job_id.empty()) ids.push_back(job.job_id);
  }
  if (cluster_.is_connected()) {
    try {
      // A keyed run that has queued nothing yet stays fit to be resumed.
      if (owns_run() && (!ids.empty() || request_.key.empty())) slurm_->cancel_all("bridge_failed");
      slurm_->confirm_cancel();
    } catch (const Error& another) {
      log::warn("{}", another.what());
    }
    throw Error(error);
  }
  remember_run(cluster_.site(), request_, run);
  const std::string what = ids.empty()      ? "the run"
                           : ids.size() > 5 ? fmt::format("{} jobs", ids.size())
                                            : "job " + join(ids, ", ");
  const std::string lease =
      request_.lease ? " until its lease of " + format_duration(*request_.lease) + " runs out" : "";
  throw Error(error.what(),
              fmt::format("{} may still be going on{}; 'slurm-bridge wait {}' gets back to it, and "
                          "'slurm-bridge cancel {}' ends it",
                          what, lease, run_id(), run_id()));
}

bool Coordinator::has_finished() const {
  return is_attached_ ? slurm_->is_over() : live_.empty() && waiting_.empty();
}

RunRecord Coordinator::conclude(Observer& observer) {
  RunRecord run = record();
  observer.on_end(run);
  if (!slurm_->has_connected()) return run;
  const bool has_link = !is_abandoned_ && cluster_.is_connected();
  try {
    if (has_link && has_finished()) slurm_->close(run);
    remember_run(cluster_.site(), request_, run);
    if (has_link) slurm_->settle();
  } catch (const Interrupted&) {
    log::debug("interrupted while tidying up");
  } catch (const LinkError& error) {
    log::warn("{}", error.what());
  }
  return run;
}

RunRecord Coordinator::run(Observer& observer) {
  drive(observer, [&] { return has_finished() && (is_abandoned_ || !observer.expects_jobs()); });
  return conclude(observer);
}

RunRecord Coordinator::detach(Observer& observer) {
  drive(observer, [this] {
    return has_finished() || (stop_code_.empty() && waiting_.empty() && slurm_->is_all_submitted());
  });
  return conclude(observer);
}

void Coordinator::attach(const Attachment& attachment) {
  is_attached_ = true;
  slurm_->attach(attachment);
}

RunRecord Coordinator::remembered_record() {
  const RunRecord run = record();
  remember_run(cluster_.site(), request_, run);
  return run;
}

RunRecord Coordinator::glance(Observer& observer) {
  slurm_->glance(observer);
  return remembered_record();
}

void Coordinator::cancel(const std::string& job, const std::string& reason_code) {
  const auto live = live_.find(job);
  if (live != live_.end())
    live->second->cancel(job, reason_code);
  else
    cancelled_early_.emplace(job, reason_code);
}

RunRecord Coordinator::cancel_attached() {
  if (slurm_->is_closed()) return record();
  slurm_->cancel_all("cancelled");
  slurm_->confirm_cancel();
  Observer nobody;
  for (const int pause : {50, 250, 1000, 2000}) {
    pause_for(Milliseconds(pause));
    slurm_->glance(nobody);
    if (has_ended(record().state)) break;
  }
  return remembered_record();
}

std::string Coordinator::cancel_code() const {
  return slurm_->cancel_code();
}

Executor& Coordinator::executor_of(const std::string& job) {
  const auto live = live_.find(job);
  if (live == live_.end()) throw Error("the job " + job + " is not running");
  return *live->second;
}

RunRecord Coordinator::record() const {
  std::vector<JobRecord> jobs;
  for (const auto& name : order_) {
    const auto finished = finished_.find(name);
    const auto live = live_.find(name);
    if (finished != finished_.end())
      jobs.push_back(finished->second);
    else if (live != live_.end() && live->second != local_)
      jobs.push_back(slurm_->record_of(name));
    else
      jobs.push_back({{.state = live == live_.end() ? State::pending : State::running}, name});
  }
  RunRecord run = is_attached_ ? slurm_->attached_record() : summarize_jobs(std::move(jobs));
  run.run_id = request_.run_id;
  run.site = cluster_.site().name;
  run.project = request_.project;
  run.provenance = request_.provenance;
  return run;
}

}  // namespace bridge
