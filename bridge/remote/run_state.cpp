#include "bridge/remote/run_state.hpp"

#include <fmt/format.h>

#include "bridge/remote/batch_script.hpp"
#include "schedulers/slurm/values.hpp"
#include "schedulers/slurm/wait_reason.hpp"

namespace bridge {
namespace {

constexpr std::size_t longest_state_line = 4 << 20;

TaskRecord live_record(const Slot& slot) {
  const auto& report = slot.evidence.report;
  const Events& events = slot.evidence.events;
  const bool runs =
      report ? report->state != "PENDING" && !report->state.starts_with("REQUEUE") : events.starts > 0;
  TaskRecord record = slot.with_facts({.state = runs ? State::running : State::pending});
  record.reason_code = state_name(record.state);
  if (!runs && !slot.wait_reason.empty()) record.reason = slurm::explain_wait(slot.wait_reason);
  if (slot.slurm_id().empty()) record.reason = "it is being submitted";
  return record;
}

}  // namespace

Strings Cursor::take_lines(std::string_view bytes) {
  offset += bytes.size();
  unfinished_line += bytes;
  Strings lines = split(unfinished_line, '\n');
  unfinished_line = lines.back().substr(0, longest_state_line);
  lines.pop_back();
  return lines;
}

std::string TrackedJob::work_folder(int attempt) const {
  return spec.workspace.empty() ? folder(attempt) + "/work" : workspace_folder(spec.workspace);
}

const std::string& Slot::slurm_id() const {
  return evidence.events.job_id.empty() ? batch->submission.job_id : evidence.events.job_id;
}

std::string Slot::path(std::string_view file) const {
  return fmt::format("{}/{}.{}", batch->folder(), file, index);
}

TaskRecord Slot::with_facts(TaskRecord outcome) const {
  const Events& events = evidence.events;
  const slurm::JobReport report = evidence.report.value_or(slurm::JobReport());
  outcome.task = task;
  outcome.job_id = slurm_id();
  if (!outcome.job_id.empty() && batch->is_array()) outcome.job_id += "_" + std::to_string(index);
  outcome.slurm_state = report.state;
  outcome.nodes = events.starts > 0 ? events.nodes : report.nodes;
  outcome.gpu = events.gpu;
  outcome.driver = events.driver;
  outcome.attempts = attempt + std::max(0, events.starts - 1);
  outcome.submitted_at =
      batch->submission.submitted_at != 0 ? batch->submission.submitted_at : report.submitted_at;
  outcome.started_at = events.starts > 0 || report.nodes.empty() ? events.started_at : report.started_at;
  if (has_ended(outcome.state))
    outcome.ended_at = events.exit ? events.exit->time : report.has_ended() ? report.ended_at : 0;
  outcome.successors = successors;
  outcome.peak_memory_bytes = report.peak_memory_bytes;
  if (const auto memory = batch->options.get("mem"); memory && *memory != "0") {
    outcome.requested_memory_bytes = slurm::MemorySize::parse(*memory).mebibytes() << 20;
  }
  return outcome;
}

bool Slot::may_retry(const TaskRecord& outcome) const {
  const JobSpec& spec = job->spec;
  // Only the bridge that has the files can send them again.
  if (outcome.reason_code == "damaged_stage" && spec.stages.empty()) return false;
  return is_worth_retrying(outcome) && attempt <= spec.retries &&
         (spec.workspace.empty() || !evidence.events.launched);
}

void Slot::conclude(TaskRecord outcome, Sequel next) {
  verdict = with_facts(std::move(outcome));
  sequel = next;
  decided_at = Clock::now();
}

TrackedJob* RunState::find_job(const std::string& name) {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

TrackedJob& RunState::add_job(JobSpec spec) {
  TrackedJob& job = jobs.emplace_back();
  job.spec = std::move(spec);
  job.key = job_key(job.spec.name);
  if (const auto array = job.spec.options.get("array")) {
    for (const int task : slurm::ArraySpec::parse(*array).tasks) job.latest[task] = nullptr;
  } else {
    job.latest[std::nullopt] = nullptr;
  }
  by_name_[job.spec.name] = &job;
  return job;
}

Slot& RunState::add_slot(Batch& batch, TrackedJob& job, int index, std::optional<int> task, int attempt) {
  Slot& slot = batch.slots.emplace_back(Slot{&batch, &job, index, task, attempt});
  job.slots.push_back(&slot);
  job.latest[task] = &slot;
  return slot;
}

void RunState::drop_batches(int number) {
  for (auto& job : jobs) {
    std::erase_if(job.slots, [&](const Slot* slot) { return slot->batch->number >= number; });
    for (auto& [task, slot] : job.latest) slot = nullptr;
    for (Slot* slot : job.slots) job.latest[slot->task] = slot;
  }
  while (!batches.empty() && batches.back().number >= number) batches.pop_back();
}

std::vector<Slot*> RunState::open_slots() {
  std::vector<Slot*> open;
  for (auto& batch : batches) {
    for (auto& slot : batch.slots) {
      if (slot.job->is_wanted && !slot.is_closed) open.push_back(&slot);
    }
  }
  return open;
}

std::string RunState::cancel_code(const TrackedJob& job) const {
  const auto found = cancel_codes.find(job.key);
  return found == cancel_codes.end() ? run_cancel_code() : found->second;
}

std::string RunState::run_cancel_code() const {
  const auto found = cancel_codes.find("all");
  return found == cancel_codes.end() ? "" : found->second;
}

int RunState::next_attempt(const TrackedJob& job, const Slot* latest) const {
  if (latest != nullptr && (!latest->is_closed || latest->sequel == Sequel::none)) return 0;
  if (job.result || job.lacks_secrets || !cancel_code(job).empty()) return 0;
  return latest == nullptr ? 1 : latest->attempt + (latest->sequel == Sequel::retry ? 1 : 0);
}

JobRecord RunState::record_of(const TrackedJob& job, bool expects_retries) const {
  if (job.result) return *job.result;
  const std::string code = cancel_code(job);
  std::vector<TaskRecord> tasks;
  for (const auto& [task, slot] : job.latest) {
    TaskRecord record = slot == nullptr ? TaskRecord{.task = task, .reason_code = "pending"}
                        : slot->verdict ? *slot->verdict
                                        : live_record(*slot);
    const bool awaits_batch = slot == nullptr || slot->sequel != Sequel::none;
    if (awaits_batch && !code.empty()) {
      const int attempts = record.attempts;
      record = cancelled_outcome(code);
      record.task = task;
      record.attempts = attempts;
    } else if (awaits_batch && expects_retries && !job.lacks_secrets) {
      record.state = State::pending;
      record.exit_code.reset();
    } else if (awaits_batch && slot != nullptr) {
      record.hint = "'slurm-bridge wait' submits it again" +
                    std::string(job.lacks_secrets ? ", given each --secret" : "");
    }
    tasks.push_back(std::move(record));
  }
  JobRecord record = summarize_tasks(std::move(tasks));
  record.name = job.spec.name;
  record.slurm_options = job.spec.options.arguments();
  return record;
}

}  // namespace bridge
