#include "bridge/remote/submitter.hpp"

#include <algorithm>

#include "bridge/remote/bad_nodes.hpp"
#include "schedulers/slurm/node_file.hpp"
#include "schedulers/slurm/refusal_hint.hpp"
#include "support/log.hpp"

namespace bridge {
namespace {

constexpr int most_silent_tries = 3;

bool awaits_verdict(const Slot& slot) {
  return slot.job->is_wanted && !slot.verdict;
}

}  // namespace

Strings Submitter::excluded_nodes(const Batch& batch) {
  Strings nodes;
  for (const auto& item : batch.options.excluded_nodes()) {
    if (!slurm::names_node_file(item)) {
      nodes.push_back(item);
      continue;
    }
    const Reply file =
        link_.require("read --exclude=" + item, link_.send_outside({"head", "-c", "1M", item}));
    append(nodes, slurm::parse_node_file(file.out, item));
  }
  return nodes;
}

Submitter::Progress& Submitter::progress_of(const Batch& batch) {
  const auto [found, is_new] = progress_.try_emplace(batch.token);
  if (is_new) {
    const bool names_nodes = batch.options.get("nodelist") || batch.options.get("nodefile");
    found->second = {.excluded = excluded_nodes(batch),
                     .avoided = names_nodes ? Strings() : batch.avoided,
                     .uses_learnt = !names_nodes && batch.slots.front().job->spec.learnt_excludes};
  }
  return found->second;
}

void Submitter::act() {
  for (auto& batch : state_.batches) {
    if (!batch.is_known) continue;
    if (std::ranges::any_of(batch.slots, awaits_verdict)) {
      act_on(batch, progress_of(batch));
    } else {
      progress_.erase(batch.token);
    }
  }
}

void Submitter::act_on(Batch& batch, Progress& progress) {
  const Submission& submission = batch.submission;
  if (!submission.job_id.empty()) {
    progress.retry_at.reset();
    if (std::exchange(progress.is_reported, true) || progress.launched == 0) return;
    for (const auto& line : split_lines(submission.remarks)) log::info("{}", line);
    if (!submission.avoiding.empty())
      log::info("keeping away from {}, found at fault", join(submission.avoiding, ","));
    log::write(request_.kind == "submit" ? log::Level::info : log::Level::debug,
               fmt::format("submitted job {} to {} as run {}", submission.job_id, link_.cluster().site().name,
                           link_.run_id()));
    return;
  }
  const int last_try = std::max(progress.launched, submission.tries);
  const bool is_answered = submission.setback && submission.tries == last_try;
  const bool is_silent = !is_answered && state_.looked_at - batch.last_heard > state_.patience;
  if (last_try == 0 || is_answered || is_silent) {
    for (auto& slot : batch.slots) {
      const std::string code = state_.cancel_code(*slot.job);
      if (!slot.verdict && !code.empty()) slot.conclude(cancelled_outcome(code));
    }
    if (std::ranges::none_of(batch.slots, awaits_verdict)) return;
  }
  if (is_answered && std::exchange(progress.answered, last_try) != last_try) handle_setback(batch, progress);
  if (!is_answered) progress.retry_at.reset();
  if (is_silent && ++progress.silent_tries >= most_silent_tries) {
    return refuse(batch, "storage", "the login node does not record what sbatch says",
                  "if the disk or quota is full, 'slurm-bridge gc' frees space");
  }
  if (last_try == 0 || is_silent || (progress.retry_at && *progress.retry_at <= Clock::now()))
    launch(batch, progress);
}

void Submitter::launch(Batch& batch, Progress& progress) {
  const Slot& first = batch.slots.front();
  progress.launched = std::max(progress.launched, batch.submission.tries) + 1;
  progress.retry_at.reset();
  batch.last_heard = Clock::now();
  // The tasks of an array share one folder, so it is filled before any of them starts.
  const bool prepares = first.job->is_array() || !first.job->spec.prepare.empty();
  Strings command{"launch_batch",
                  std::to_string(batch.number),
                  batch.token,
                  std::to_string(progress.launched),
                  prepares ? std::to_string(first.index) : "",
                  join(progress.excluded, ","),
                  join(progress.avoided, ","),
                  progress.uses_learnt ? join(bad_node_folders(request_.project), " ") : ""};
  command.emplace_back(batch.is_array() ? "%a" : "0");
  slurm::Options options = batch.options;
  options.take("exclude");
  append(command, options.arguments());
  link_.defer("submit the job", link_.send(command));
}

void Submitter::handle_setback(Batch& batch, Progress& progress) {
  using Kind = slurm::SbatchReply::Kind;
  const auto& [reply, prepare_status] = *batch.submission.setback;
  if (prepare_status && contains(reply.message, "the staged files are damaged")) {
    const TaskRecord outcome = damaged_stage_outcome();
    for (auto& slot : batch.slots) {
      if (!slot.verdict) slot.conclude(outcome, slot.may_retry(outcome) ? Sequel::retry : Sequel::none);
    }
    return;
  }
  if (prepare_status) {
    return refuse(batch, "prepare_failed",
                  fmt::format("preparing its folder on the login node ended with exit code {}{}",
                              *prepare_status, reply.message.empty() ? "" : ": " + reply.message),
                  "see what --prepare printed; nothing was submitted");
  }
  if (reply.kind == Kind::uncertain) {
    if (!progress.unreachable_since) progress.unreachable_since = Clock::now();
    if (Clock::now() - *progress.unreachable_since < reconnect_limit()) {
      return retry_later(
          progress, "Slurm gave no clear answer; looking in the queue before each new try\n" + reply.message);
    }
    return refuse(batch, "controller_unreachable", "Slurm's controller stayed out of reach: " + reply.message,
                  "run the command again when the cluster is back");
  }
  progress.unreachable_since.reset();
  if (reply.kind == Kind::busy) return retry_later(progress, "Slurm is busy; trying again\n" + reply.message);
  if (reply.kind == Kind::no_sbatch)
    return refuse(batch, "refused", link_.cluster().site().name + " has no sbatch: " + reply.message,
                  no_slurm_hint);
  const auto open = state_.open_slots();
  const bool has_queued =
      std::ranges::any_of(open, [](const Slot* slot) { return !slot->verdict && !slot->slurm_id().empty(); });
  const bool may_split = batch.slots.size() > 1 && !batch.slots.front().task && !batch.submission.doubted;
  if (may_split && (reply.kind == Kind::array_too_large || (reply.kind == Kind::no_room && !has_queued))) {
    for (auto& slot : batch.slots) {
      if (!slot.verdict) slot.conclude(rejected_outcome("refused", reply.message, ""), Sequel::withdrawn);
    }
    return;
  }
  if (reply.kind == Kind::no_room) {
    return retry_later(progress,
                       "the queue takes no more jobs from this account; waiting for room\n" + reply.message);
  }
  if (reply.kind == Kind::no_node_fits && !batch.submission.avoiding.empty()) {
    // The last node that fits is never excluded: first the learnt nodes come back, then this run's own.
    if (!std::exchange(progress.uses_learnt, false)) progress.avoided.clear();
    progress.retry_at = Clock::now();
  } else if (reply.kind == Kind::unknown_node && drop_unknown_nodes(batch, progress)) {
    progress.retry_at = Clock::now();
  } else {
    const std::string hint = slurm::refusal_hint(batch.options, inventory());
    refuse(batch, "refused", link_.cluster().site().name + " refused the job: " + reply.message,
           hint.empty() ? "change the job's options; 'slurm-bridge nodes' shows what the cluster has" : hint);
  }
}

void Submitter::retry_later(Progress& progress, const std::string& why) {
  if (progress.pause.count() == 0) {
    for (const auto& line : split_lines(why)) log::info("{}", line);
  }
  progress.pause = std::clamp(progress.pause * 2, Milliseconds(500), Milliseconds(30'000));
  progress.retry_at = Clock::now() + progress.pause;
}

bool Submitter::drop_unknown_nodes(const Batch& batch, Progress& progress) {
  const Strings known = slurm::inventory_nodes(inventory());
  if (known.empty()) return false;
  const auto is_unknown = [&](const std::string& node) { return !contains_item(known, node); };
  Strings retired;
  std::ranges::copy_if(progress.excluded, std::back_inserter(retired), is_unknown);
  if (!retired.empty()) log::warn("--exclude names {}, which the cluster does not have", join(retired, ","));
  progress.avoided = batch.submission.avoiding;
  progress.uses_learnt = false;
  return std::erase_if(progress.excluded, is_unknown) + std::erase_if(progress.avoided, is_unknown) > 0;
}

void Submitter::refuse(Batch& batch, const std::string& code, const std::string& reason,
                       const std::string& hint) {
  for (auto& slot : batch.slots) {
    if (!slot.verdict) slot.conclude(rejected_outcome(code, log::mask(reason), hint));
  }
}

std::string Submitter::inventory() {
  Strings command{"for_each_cluster", "on_cluster", "sinfo"};
  append(command, slurm::inventory_arguments());
  return link_.await(link_.send(command)).out;
}

Clock::time_point Submitter::next_due() const {
  auto due = Clock::time_point::max();
  for (const auto& [token, progress] : progress_) due = std::min(due, progress.retry_at.value_or(due));
  return due;
}

void Submitter::hurry() {
  for (auto& [token, progress] : progress_) {
    if (progress.retry_at) progress.retry_at = Clock::now();
  }
}

bool Submitter::lift_avoidance(Batch& batch) {
  Progress& progress = progress_of(batch);
  if (batch.submission.avoiding.empty() || std::exchange(progress.is_lifted, true)) return false;
  log::info("no other node is free to take the job, so it may use {} after all",
            join(batch.submission.avoiding, ","));
  link_.defer(
      "", link_.send({"for_each_cluster", "on_cluster", "scontrol", "update",
                      "JobId=" + batch.submission.job_id, "ExcNodeList=" + join(progress.excluded, ",")}));
  return true;
}

}  // namespace bridge
