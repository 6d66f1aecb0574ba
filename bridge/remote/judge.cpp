#include "bridge/remote/judge.hpp"

#include <algorithm>
#include <set>

#include "bridge/remote/bad_nodes.hpp"
#include "bridge/remote/run_store.hpp"
#include "schedulers/slurm/wait_reason.hpp"
#include "support/log.hpp"

namespace bridge {
namespace {

std::optional<Clock::time_point> queue_deadline(const Slot& slot) {
  const TrackedJob& job = *slot.job;
  if (!job.spec.queue_timeout || slot.evidence.events.starts > 0 || !slot.evidence.cancel_code.empty())
    return std::nullopt;
  // An array has started with its first task.
  if (job.is_array() && job.was_announced) return std::nullopt;
  return slot.batch->created_at + *job.spec.queue_timeout;
}

std::string slot_title(const Slot& slot) {
  return "job " + slot.with_facts({}).job_id;
}

}  // namespace

void Judge::cancel(const std::string& target, const std::string& code) {
  if (!state_.cancel_codes.try_emplace(target, code).second && target != "all") return;
  append(unsent_cancels_, {target, code});
}

std::optional<RunLink::Ticket> Judge::send_cancels() {
  if (unsent_cancels_.empty()) return std::nullopt;
  Strings command{"cancel_jobs"};
  append(command, std::exchange(unsent_cancels_, {}));
  cancelled_at_ = Clock::now();
  return link_.send(command);
}

void Judge::act() {
  std::set<Batch*> with_verdicts;
  for (Slot* slot : state_.open_slots()) {
    if (!slot->verdict) mind_cancel(*slot);
    if (!slot->verdict) mind_wait(*slot);
    if (!slot->verdict && powers.drives) mind_queue_timeout(*slot);
    if (!slot->verdict) try_to_conclude(*slot);
    if (!slot->verdict) continue;
    if (!slot->verdict_is_stored) with_verdicts.insert(slot->batch);
    try_to_close(*slot);
  }
  for (Batch* batch : with_verdicts) store_verdicts(*batch);
  if (!with_verdicts.empty()) submitter_.hurry();
}

void Judge::mind_cancel(Slot& slot) {
  Evidence& evidence = slot.evidence;
  if (evidence.cancel_code.empty()) {
    evidence.cancel_code = state_.cancel_code(*slot.job);
    if (!evidence.cancel_code.empty()) poller_.ask_soon(slot, Milliseconds(50));
    return;
  }
  // The controller may have been away when the mark was made.
  const bool lives_on =
      evidence.report && !evidence.report->has_ended() && evidence.report->state != "COMPLETING";
  if (powers.drives && lives_on && Clock::now() - cancelled_at_ > state_.patience / 4) {
    link_.defer("", link_.send({"cancel_jobs"}));
    cancelled_at_ = Clock::now();
    poller_.ask_soon(slot, Milliseconds(500));
  }
}

void Judge::mind_wait(Slot& slot) {
  auto& report = slot.evidence.report;
  if (!report || report->state != "PENDING" || !slot.evidence.cancel_code.empty()) return;
  // Taken, so that each answer counts once.
  const std::string reason = std::exchange(report->reason, "");
  if (reason.empty()) return;
  slot.wait_reason = reason;
  Batch& batch = *slot.batch;
  if (!powers.is_glance && !reason.starts_with("JobArrayTaskLimit")) {
    const UnixTime expected = report->started_at;
    const std::string start = expected > unix_now()
                                  ? "; it should start by " + format_utc(expected) + ", in " +
                                        format_duration(Seconds(expected - unix_now()))
                                  : "";
    const std::string news = reason + (start.empty() ? "" : std::to_string(expected / 600));
    if (std::exchange(told_[batch.number], news) != news) {
      log::info("job {} waits: {}{}", slot.slurm_id(), slurm::explain_wait(reason), start);
    }
  }
  if (!powers.drives) return;
  if (slurm::is_held_after_failed_launch(reason) && slot.releases++ < slot.job->spec.retries) {
    // The node has drained itself, so the job goes elsewhere.
    link_.defer("", link_.send({"for_each_cluster", "on_cluster", "scontrol", "release",
                                slot.with_facts({}).job_id}));
    return poller_.ask_soon(slot, Milliseconds(5000));
  }
  // A site's plugin may have added partitions, so Slurm's list counts and not the user's.
  const bool is_hopeless = slurm::can_never_start(reason, contains(report->partitions, ","));
  const bool lacks_nodes = reason.starts_with("ReqNodeNotAvail") || reason.starts_with("Nodes required");
  if ((is_hopeless || lacks_nodes) && submitter_.lift_avoidance(batch))
    return poller_.ask_soon(slot, Milliseconds(5000));
  slot.hopeless_answers = is_hopeless ? slot.hopeless_answers + 1 : 0;
  if (slot.hopeless_answers == 1) poller_.ask_soon(slot, state_.patience / 4);
  if (slot.hopeless_answers != 2 || state_.cancel_codes.contains(slot.job->key)) return;
  if (const auto limit = slurm::broken_job_limit(reason)) {
    const Strings command{"for_each_cluster", "limits_on", slot.slurm_id(), limit->holder, limit->field};
    slot.wait_limit = slurm::describe_limit(*limit, link_.await(link_.send(command)).out);
  }
  cancel(slot.job->key, "never_starts");
}

void Judge::mind_queue_timeout(Slot& slot) {
  const auto deadline = queue_deadline(slot);
  if (deadline && state_.looked_at >= *deadline) cancel(slot.job->key, "queue_timeout");
}

void Judge::try_to_conclude(Slot& slot) {
  Evidence& evidence = slot.evidence;
  const Events& events = evidence.events;
  if (evidence.slurm_is_done() && slot.ending_since)
    evidence.waited_out = state_.looked_at >= *slot.ending_since + state_.patience;
  if (powers.is_glance) {
    const auto is_long_ago = [&](UnixTime time) { return Seconds(unix_now() - time) > state_.patience; };
    evidence.waited_out = evidence.forgotten || (events.exit && is_long_ago(events.exit->time)) ||
                          (evidence.slurm_has_ended() && is_long_ago(evidence.report->ended_at));
  }
  auto outcome = decide(evidence);
  if (!outcome || (!powers.is_glance && poller_.awaits_accounting(slot))) return;
  if (outcome->reason_code == "never_starts" && !slot.wait_reason.empty()) {
    outcome->reason += ": " + slurm::explain_wait(slot.wait_reason);
    if (!slot.wait_limit.empty()) outcome->reason += " (" + slot.wait_reason + ": " + slot.wait_limit + ")";
  }
  const bool retries = slot.may_retry(*outcome);
  slot.conclude(std::move(*outcome), retries ? Sequel::retry : Sequel::none);
  if (!powers.drives && slot.verdict->decided_by != "slurm") slot.verdict_is_stored = true;
  if (retries && powers.drives && !slot.job->lacks_secrets) {
    log::warn("{} {}; submitting it again", slot_title(slot), outcome_line({*slot.verdict}));
  }
  learn_bad_nodes(link_, request_.project, slot);
}

void Judge::try_to_close(Slot& slot) {
  const auto& exit = slot.evidence.events.exit;
  const bool has_whole_log = exit && (!state_.reads_logs || slot.log_cursor.offset >= exit->log_size);
  // Without an exit event the log's size is not known, and one more look must do.
  const auto settled_at = slot.decided_at + (exit && !powers.is_glance ? state_.patience : Milliseconds(0));
  slot.is_closed = has_whole_log || slot.sequel == Sequel::withdrawn || state_.looked_at >= settled_at;
  if (slot.is_closed && exit && !has_whole_log) log::warn("the log of {} lacks its end", slot_title(slot));
}

void Judge::store_verdicts(Batch& batch) {
  std::string lines;
  Strings unstarted;
  std::set<std::string> ended_keys;
  bool may_have_stragglers = false;
  for (auto& slot : batch.slots) {
    if (!slot.verdict || std::exchange(slot.verdict_is_stored, true)) continue;
    lines += encode_verdict(slot);
    if (slot.evidence.events.starts == 0) unstarted.push_back(std::to_string(slot.index));
    if (!slot.job->spec.secrets.empty()) ended_keys.insert(slot.job->key);
    may_have_stragglers |= batch.submission.doubted || slot.verdict->reason_code == "storage";
  }
  bool is_over = true;
  for (const auto& slot : batch.slots) {
    if (!slot.verdict) ended_keys.erase(slot.job->key);
    is_over &= slot.verdict.has_value();
  }
  const std::string number = std::to_string(batch.number);
  link_.defer("", link_.send({"store_verdicts", number, lines, join(unstarted, " "),
                              join({ended_keys.begin(), ended_keys.end()}, " ")}));
  if (is_over && may_have_stragglers)
    link_.defer("", link_.send({"for_each_cluster", "cancel_batch", number}));
}

Clock::time_point Judge::next_due() {
  auto due = Clock::time_point::max();
  const auto consider = [&](Clock::time_point time) {
    if (time > state_.looked_at) due = std::min(due, time);
  };
  for (const Slot* slot : state_.open_slots()) {
    if (slot->verdict) consider(slot->decided_at);
    if (slot->verdict) consider(slot->decided_at + state_.patience);
    if (slot->verdict) continue;
    if (!slot->batch->is_known) consider(Clock::now());
    if (slot->ending_since) consider(*slot->ending_since + state_.patience);
    if (const auto deadline = queue_deadline(*slot)) consider(*deadline);
  }
  return due;
}

}  // namespace bridge
