#include "bridge/remote/tracker.hpp"

#include <algorithm>

#include "bridge/remote/run_store.hpp"
#include "support/log.hpp"

namespace bridge {
namespace {

/// With more, a log is watched only once its job has started.
constexpr std::size_t few_slots = 16;

}  // namespace

void Tracker::read_submission(Batch& batch, std::string_view bytes) {
  batch.last_heard = Clock::now();
  for (const auto& line : batch.cursor.take_lines(bytes)) batch.submission.read_line(line);
}

void Tracker::read_events(Slot& slot, std::string_view bytes) {
  Events& events = slot.evidence.events;
  const Events before = events;
  for (const auto& line : slot.events_cursor.take_lines(bytes)) {
    try {
      events.read_line(line);
    } catch (const Error& error) {
      log::debug("skipped a damaged event: {}", error.what());
    }
  }
  // A job that has started was submitted, whatever became of sbatch's reply.
  Submission& submission = slot.batch->submission;
  if (submission.job_id.empty()) submission.job_id = events.job_id;
  poller_.note_events(slot, before);
}

Strings Tracker::choose_files(const std::vector<Slot*>& slots) {
  Strings paths;
  const auto watch = [&](const std::string& path, Cursor& cursor, const decltype(Watched::read)& read) {
    if (round_->files.emplace(path, Watched{&cursor, read}).second) paths.push_back(path);
  };
  watch("cancelled", state_.cancelled, [this](std::string_view bytes, Observer&) {
    for (const auto& line : state_.cancelled.take_lines(bytes))
      state_.cancel_codes.insert(split_once(line, ' '));
  });
  for (Slot* slot : slots) {
    Batch& batch = *slot->batch;
    if (batch.submission.submitted_at != 0) continue;
    watch(batch.folder() + "/submission", batch.cursor,
          [this, &batch](auto bytes, Observer&) { read_submission(batch, bytes); });
  }
  // Events come before logs: a long log cannot hold them up, and it is at least as new as they are.
  for (Slot* slot : slots) {
    watch(slot->path("events"), slot->events_cursor,
          [this, slot](auto bytes, Observer&) { read_events(*slot, bytes); });
  }
  for (Slot* slot : slots) {
    TrackedJob& job = *slot->job;
    const bool may_grow = slots.size() <= few_slots || slot->evidence.events.starts > 0 || slot->verdict ||
                          !job.spec.prepare.empty();
    if (state_.reads_logs && may_grow) {
      watch(slot->path("log"), slot->log_cursor, [this, slot](std::string_view bytes, Observer& observer) {
        slot->log_cursor.offset += bytes.size();
        poller_.note_life(*slot);
        observer.on_log(slot->job->spec.name, slot->task, bytes);
      });
    }
    if (job.spec.mailbox && may_grow && !slot->verdict) {
      watch("mail/" + job.key + "/requests", job.mailbox, [&job](std::string_view bytes, Observer& observer) {
        for (const auto& line : job.mailbox.take_lines(bytes)) observer.on_request(job.spec.name, line);
      });
    }
  }
  return paths;
}

void Tracker::begin_round(Clock::time_point until, Asks asks) {
  if (round_) return;
  const auto now = Clock::now();
  round_ = Round{.began = now};
  const auto slots = state_.open_slots();
  const Strings paths = choose_files(slots);
  Strings offsets;
  for (const auto& path : paths) offsets.push_back(std::to_string(round_->files.at(path).cursor->offset));

  const auto ask_at = poller_.next_due();
  round_->asks_first = asks == Asks::now || (asks == Asks::when_due && ask_at <= now);
  if (round_->asks_first || (asks == Asks::when_due && slots.size() == 1))
    round_->question = poller_.question(!round_->asks_first);
  const auto left =
      round_->asks_first ? Milliseconds(0) : std::chrono::ceil<Milliseconds>(std::min(until, ask_at) - now);
  // A look costs the login node in step with the number of files.
  const std::size_t pause = std::min<std::size_t>(10 + paths.size() / 2, 2000);
  Strings command{"watch_files", std::to_string(std::max<std::int64_t>(0, left.count())),
                  std::to_string(pause), join(paths, " "), join(offsets, " ")};
  if (!round_->question.slots.empty()) {
    command.emplace_back(round_->asks_first ? "first" : "after_exit");
    append(command, round_->question.arguments);
  }
  round_->ticket = link_.send(command);
}

bool Tracker::await_round(Milliseconds wait) {
  if (!round_->reply) round_->reply = link_.poll(round_->ticket, wait);
  return round_->reply.has_value();
}

bool Tracker::end_round(Observer& observer) {
  const Round round = *std::exchange(round_, std::nullopt);
  const Reply& reply = *round.reply;
  if (reply.status == exit_no_such_run) {
    throw NoSuchRun("the folder of the run " + link_.run_id() + " has been removed from the cluster",
                    "if a scratch purge took it, set the site's root to a folder that is kept");
  }
  link_.cluster().check("follow the run " + link_.run_id(), reply);
  if (round.asks_first && reply.has_part("queue")) poller_.read_answer(round.question, reply);
  for (const auto& [label, bytes] : reply.parts) {
    const auto file = round.files.find(label);
    if (file != round.files.end() && !bytes.empty()) file->second.read(bytes, observer);
  }
  if (!round.asks_first && reply.has_part("queue")) poller_.read_answer(round.question, reply);
  if (reply.has_part("more")) return false;
  state_.looked_at = round.began;
  for (auto& batch : state_.batches) batch.is_known |= round.files.contains(batch.folder() + "/submission");
  return true;
}

void Tracker::discard_round() {
  if (round_ && !round_->reply) link_.defer("", round_->ticket);
  round_.reset();
}

}  // namespace bridge
