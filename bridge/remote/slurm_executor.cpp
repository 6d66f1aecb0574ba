#include "bridge/remote/slurm_executor.hpp"

#include <algorithm>

#include "bridge/remote/collector.hpp"
#include "bridge/remote/download.hpp"
#include "bridge/remote/upload.hpp"
#include "support/hash.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"

namespace bridge {
namespace {

constexpr Milliseconds longest_round{5000};
constexpr Milliseconds reload_pause{1000};
/// Each reply may hold a mebibyte of results.
constexpr std::size_t most_collected_at_once = 16;

}  // namespace

SlurmExecutor::SlurmExecutor(Cluster& cluster, RunRequest& request)
    : request_(request), link_(cluster, request.run_id) {}

void SlurmExecutor::start(std::vector<JobSpec> jobs) {
  for (auto& spec : jobs) {
    TrackedJob* job = state_.find_job(spec.name);
    if (job != nullptr)
      job->spec = std::move(spec);
    else
      job = &state_.add_job(std::move(spec));
    job->is_wanted = true;
    job->lacks_secrets = false;
  }
}

void SlurmExecutor::open() {
  const RunHeader header{request_, random_hex(16)};
  const std::string lease = std::to_string(request_.lease.value_or(Seconds(0)).count());
  const std::string keep = std::to_string(link_.cluster().site().keep.count());
  const auto ticket = link_.send_outside({"open_run", request_.run_id, header.encode(), lease, keep});
  is_open_ = true;
  link_.start_watching(request_.lease);
  link_.defer("make the run's folder", ticket, [this, creator = header.creator](const Reply& reply) {
    const RunHeader found = RunHeader::decode(reply.out, request_.run_id);
    has_joined_ = found.creator != creator;
    request_.lease = found.request.lease;
    link_.start_watching(request_.lease);
    if (found.request.fingerprint == request_.fingerprint) return;
    throw Error("the run " + request_.run_id + " has this " + (request_.key.empty() ? "id" : "key") +
                    " and another request",
                "use a new one, or repeat the first request to join it");
  });
  // A new id is ours for sure, so everything else can leave with this request.
  if (request_.may_exist) {
    has_joined_ = true;
    link_.settle();
  }
  if (has_joined_) {
    log::info("joining the run {}", request_.run_id);
    reload();
  }
  if (!request_.group.empty() && !stored_.record) join_group(link_, request_.project, request_.group, "all");
}

void SlurmExecutor::reload() {
  stored_ = load_run(link_, state_);
  loaded_at_ = Clock::now();
  if (stored_.record) {
    // Whoever closed the run has given up on these.
    for (auto& job : state_.jobs) {
      for (const auto& [task, slot] : job.latest) {
        if (slot != nullptr && slot->sequel == Sequel::retry && state_.cancel_code(job).empty())
          slot->sequel = Sequel::none;
      }
    }
  }
  if (attachment_) want_stored_jobs();
}

void SlurmExecutor::want_stored_jobs() {
  request_ = stored_.header.request;
  for (auto& job : state_.jobs) {
    if (std::exchange(job.is_wanted, true)) continue;
    // Only the bridge that has the plan can answer a job's requests.
    job.spec.mailbox &= request_.kind == "submit";
    job.lacks_secrets = !fill_secrets(job.spec, attachment_->secrets);
    if (attachment_->adjust) attachment_->adjust(job.spec, request_);
  }
  judge_.powers.drives = attachment_->drives && knows_all_jobs();
  if (judge_.powers.drives) link_.start_watching(request_.lease);
}

void SlurmExecutor::attach(const Attachment& attachment) {
  attachment_ = attachment;
  is_open_ = has_joined_ = true;
  state_.reads_logs = attachment.reads_logs;
  reload();
  for (Slot* slot : state_.open_slots()) poller_.ask_soon(*slot, Milliseconds(0));
}

void SlurmExecutor::glance(Observer& observer) {
  if (stored_.record && !attachment_->reads_logs) return;
  judge_.powers.is_glance = true;
  const auto awaits_node = [](const Slot* slot) {
    return !slot->verdict && slot->evidence.may_have_failed_prolog() && !slot->evidence.node_has_failed;
  };
  for (int look = 0; look < 2 || std::ranges::any_of(state_.open_slots(), awaits_node); ++look) {
    const bool asks = look > 0;
    if (asks && poller_.question().slots.empty()) break;
    if (look > 2) pause_for(Milliseconds(1500));
    for (bool first = true, is_complete = false; !is_complete; first = false) {
      tracker_.begin_round(Clock::now(), asks && first ? Tracker::Asks::now : Tracker::Asks::never);
      while (!tracker_.await_round(longest_round)) {
      }
      is_complete = tracker_.end_round(observer);
    }
  }
  judge_.act();
  link_.settle();
}

void SlurmExecutor::cancel(const std::string& job, const std::string& reason_code) {
  if (const TrackedJob* found = state_.find_job(job)) judge_.cancel(found->key, reason_code);
}

void SlurmExecutor::cancel_all(const std::string& reason_code) {
  judge_.cancel("all", reason_code);
}

void SlurmExecutor::confirm_cancel() {
  const auto ticket = judge_.send_cancels();
  if (!ticket) return;
  const Reply reply = link_.await(*ticket);
  if (reply.ok()) return;
  throw Error(
      "Slurm has not confirmed the cancel: " + reply.err,
      "the run is marked, so its jobs end themselves and none starts; run the command again to make sure");
}

bool SlurmExecutor::cancel_if_purged() {
  if (state_.batches.empty() || link_.await(link_.send({"true"})).status != exit_no_such_run) return false;
  link_.await(link_.send_outside({"cancel_unrecorded", request_.run_id}));
  return true;
}

void SlurmExecutor::send_cancels() {
  if (const auto ticket = judge_.send_cancels()) link_.defer("", *ticket);
}

void SlurmExecutor::settle() {
  send_cancels();
  link_.settle();
}

bool SlurmExecutor::resolve_conflict() {
  const auto number = batcher_.take_conflict();
  if (!number) return false;
  tracker_.discard_round();
  link_.settle();
  batcher_.take_conflict();
  state_.drop_batches(*number);
  reload();
  return true;
}

Clock::time_point SlurmExecutor::round_deadline() {
  Milliseconds longest = judge_.powers.drives ? longest_round : reload_pause;
  if (request_.lease) longest = std::min<Milliseconds>(longest, Milliseconds(*request_.lease) / 4);
  return std::min({Clock::now() + longest, judge_.next_due(), submitter_.next_due()});
}

void SlurmExecutor::advance(Milliseconds wait, Observer& observer) {
  if (!is_open_) open();
  send_cancels();
  if (judge_.powers.drives) {
    batcher_.publish_due();
    if (resolve_conflict()) return;
    submitter_.act();
  }
  tracker_.begin_round(round_deadline());
  if (tracker_.await_round(wait)) {
    link_.settle();
    if (resolve_conflict()) return;
    tracker_.end_round(observer);
    if (judge_.powers.drives) submitter_.act();
    announce_starts(observer);
    judge_.act();
    if (!judge_.powers.drives && !stored_.record && Clock::now() - loaded_at_ >= reload_pause) reload();
  }
  finish_jobs(observer);
}

void SlurmExecutor::announce_starts(Observer& observer) {
  for (const Slot* slot : state_.open_slots()) {
    if (slot->evidence.events.starts == 0 || std::exchange(slot->job->was_announced, true)) continue;
    observer.on_started(state_.record_of(*slot->job, true));
  }
}

void SlurmExecutor::finish_jobs(Observer& observer) {
  const bool fetches = !attachment_ || attachment_->fetches;
  std::vector<std::pair<TrackedJob*, std::optional<RunLink::Ticket>>> ready;
  const auto finish_ready = [&] {
    for (const auto& [job, ticket] : std::exchange(ready, {})) {
      JobRecord record = state_.record_of(*job, false);
      const bool are_kept = !ticket || receive_results(link_, *job, link_.await(*ticket), record);
      if (fetches) release_folder(link_, *job, record, are_kept);
      job->result = std::move(record);
      observer.on_finished(*job->result);
    }
  };
  // By index: an observer may add jobs.
  for (std::size_t index = 0; index < state_.jobs.size(); ++index) {
    TrackedJob& job = state_.jobs[index];
    if (!job.is_wanted || job.result || !std::ranges::all_of(job.slots, &Slot::is_closed)) continue;
    const auto is_due = [&](const auto& task) { return state_.next_attempt(job, task.second) != 0; };
    if (expects_retries() && std::ranges::any_of(job.latest, is_due)) continue;
    ready.emplace_back(&job, fetches ? request_results(link_, job, state_.patience) : std::nullopt);
    if (ready.size() >= most_collected_at_once) finish_ready();
  }
  finish_ready();
}

bool SlurmExecutor::is_watched_elsewhere() const {
  return !stored_.record && stored_.unwatched <= state_.patience * 3;
}

bool SlurmExecutor::knows_all_jobs() const {
  return request_.kind == "submit" && !state_.jobs.empty();
}

bool SlurmExecutor::expects_retries() const {
  return judge_.powers.drives || is_watched_elsewhere();
}

bool SlurmExecutor::is_all_submitted() {
  return std::ranges::all_of(state_.jobs, [](const TrackedJob& job) {
    return !job.is_wanted || job.result || std::ranges::all_of(job.latest, [](const auto& task) {
      return task.second != nullptr && !task.second->slurm_id().empty();
    });
  });
}

bool SlurmExecutor::is_over() const {
  return std::ranges::all_of(state_.jobs, [](const TrackedJob& job) { return job.result.has_value(); }) &&
         (knows_all_jobs() || !is_watched_elsewhere());
}

JobRecord SlurmExecutor::record_of(const std::string& job) {
  return state_.record_of(*state_.find_job(job), true);
}

RunRecord SlurmExecutor::attached_record() const {
  std::vector<JobRecord> jobs;
  for (const auto& job : state_.jobs) jobs.push_back(state_.record_of(job, expects_retries()));
  RunRecord run = summarize_jobs(std::move(jobs));
  if (stored_.record && !(knows_all_jobs() && attachment_->fetches)) {
    RunRecord closed = *stored_.record;
    if (!attachment_->fetches) return closed;
    closed.fetched = run.fetched;
    const auto failed =
        std::ranges::find_if(run.jobs, [](const JobRecord& job) { return !job.fetch_error.empty(); });
    closed.fetch_error = failed == run.jobs.end() ? "" : failed->fetch_error;
    if (failed != run.jobs.end()) closed.exit_code = exit_bridge_failure;
    return closed;
  }
  if (knows_all_jobs() || (!run.jobs.empty() && !has_ended(run.state))) return run;
  // Only the closing record says that a plan has no more jobs.
  TaskRecord& whole = run;
  if (const std::string code = cancel_code(); !code.empty()) {
    whole = cancelled_outcome(code);
  } else if (is_watched_elsewhere()) {
    whole = {.state = run.jobs.empty() ? State::pending : State::running};
  } else if (run.exit_code.value_or(0) == 0) {
    whole = {.state = State::lost,
             .exit_code = exit_bridge_failure,
             .reason = "its bridge ended before every job had been submitted",
             .reason_code = "abandoned",
             .hint = "run the command again"};
  }
  return run;
}

void SlurmExecutor::close(const RunRecord& record) {
  const bool is_whole = !attachment_ || (attachment_->fetches && knows_all_jobs());
  const bool may_go_on = std::ranges::any_of(state_.jobs, [this](const TrackedJob& job) {
    return (job.lacks_secrets || !judge_.powers.drives) && job.result &&
           job.result->state == State::cluster_fault;
  });
  if (!is_whole || may_go_on) return;
  Strings command{"close_run", dump_json(run_to_json(record))};
  if (record.succeeded() && record.successors.value_or(Strings()).empty()) command.emplace_back("workspaces");
  link_.defer("", link_.send(command));
  link_.flush_quietly();
}

std::string SlurmExecutor::mailbox_path(const std::string& job, const std::string& name) {
  if (!stays_inside(name)) throw Error("'" + name + "' is not a file in a job's mailbox");
  return "mail/" + state_.find_job(job)->key + "/" + name;
}

void SlurmExecutor::put(const std::string& job, const std::string& name, const fs::path& source) {
  upload_file(link_, source, mailbox_path(job, name));
}

void SlurmExecutor::get(const std::string& job, const std::string& name, const fs::path& target) {
  download_file(link_, mailbox_path(job, name), target);
}

}  // namespace bridge
