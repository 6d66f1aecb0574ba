#include "bridge/remote/poller.hpp"

#include <algorithm>
#include <set>

namespace bridge {
namespace {

using namespace std::chrono_literals;

constexpr Milliseconds first_pending_pause = 2500ms;
constexpr Milliseconds longest_poll_pause = 60s;
constexpr Milliseconds accounting_allowance = 2s;
/// A node drains itself a moment after it has cancelled the job.
constexpr Milliseconds drain_allowance = 1500ms;

bool is_asked_about(const Slot* slot) {
  return !slot->verdict && !slot->slurm_id().empty();
}

/// Reports by batch folder and task. The folder tells our jobs from old ones with the same id.
class ReportIndex {
public:
  ReportIndex(std::vector<slurm::JobReport> reports, const std::string& run_id) {
    const std::string run_folder = "/runs/" + run_id + "/";
    for (auto& report : reports) {
      const auto at = report.folder.rfind(run_folder);
      if (at == std::string::npos) continue;
      const Key key{report.folder.substr(at + run_folder.size()), report.task.value_or(0)};
      if (!key.first.starts_with("batches/")) other_jobs_.emplace(key.first + "/", report.id);
      reports_.emplace(key, std::move(report));
    }
  }

  /// After a doubtful submission there may be two: the one that has claimed the slot, else a live one.
  const slurm::JobReport* find(const Slot& slot) const {
    const slurm::JobReport* best = nullptr;
    const auto [first, last] = reports_.equal_range({slot.batch->folder(), slot.index});
    for (auto entry = first; entry != last; ++entry) {
      const slurm::JobReport& report = entry->second;
      if (slot.evidence.events.starts > 0 && report.id != slot.slurm_id()) continue;
      if (best == nullptr || rank(report) >= rank(*best)) best = &report;
    }
    return best;
  }

  /// The jobs, not the bridge's own, whose working folder lies in `folder`.
  Strings jobs_within(const std::string& folder) const {
    Strings ids;
    for (const auto& [path, id] : other_jobs_) {
      if (path.starts_with(folder + "/") && !contains_item(ids, id)) ids.push_back(id);
    }
    return ids;
  }

private:
  /// A federation's revoked copy says only that the job has gone to another cluster.
  static int rank(const slurm::JobReport& report) {
    return report.state == "REVOKED" ? 0 : report.has_ended() ? 1 : 2;
  }

  std::set<std::pair<std::string, std::string>> other_jobs_;
  using Key = std::pair<std::string, int>;
  std::multimap<Key, slurm::JobReport> reports_;
};

}  // namespace

void Poller::ask_soon(Slot& slot, Milliseconds delay) const {
  slot.ask_at = Clock::now() + delay;
  slot.ask_pause = std::max<Milliseconds>(delay * 3, 50ms);
}

void Poller::note_life(Slot& slot) const {
  const Evidence& evidence = slot.evidence;
  if (evidence.events.starts > 0 && !evidence.events.is_ending() && evidence.cancel_code.empty() &&
      !slot.ending_since) {
    ask_soon(slot, state_.patience * 3 / 2);
  }
}

void Poller::note_events(Slot& slot, const Events& before) {
  Evidence& evidence = slot.evidence;
  const Events& events = evidence.events;
  const bool has_started = events.starts > before.starts;
  if (has_started && !slot.evidence.slurm_has_ended()) {
    evidence.report.reset();
    evidence.forgotten = evidence.waited_out = false;
    slot.ending_since.reset();
  }
  if (events.exit && (has_started || !before.exit)) {
    if (!slot.ending_since) slot.ending_since = Clock::now();
    ask_soon(slot, 0ms);
  } else if (events.is_ending() && (has_started || !before.is_ending())) {
    ask_soon(slot, 500ms);
  }
  note_life(slot);
}

Clock::time_point Poller::next_due() {
  auto due = Clock::time_point::max();
  int live = 0;
  bool are_all_ending = true;
  for (Slot* slot : state_.open_slots()) {
    if (!is_asked_about(slot)) continue;
    if (!slot->ask_at) ask_soon(*slot, first_pending_pause);
    due = std::min(due, *slot->ask_at);
    ++live;
    are_all_ending &= slot->evidence.events.exit || !slot->evidence.cancel_code.empty();
  }
  // While many jobs end one after another, their verdicts come in groups.
  const Milliseconds gap =
      std::min<Milliseconds>(are_all_ending ? 10ms * (live - 1) : 100ms * live, are_all_ending ? 1s : 10s);
  return std::max(due, asked_at_ + gap);
}

Poller::Question Poller::question(bool is_for_exit) {
  Question question;
  std::set<std::string> ids;
  std::set<std::string> suspects;
  // A job that has ended may have left a successor.
  bool needs_all_jobs = is_for_exit;
  bool needs_queue = false;
  for (Slot* slot : state_.open_slots()) {
    if (!is_asked_about(slot)) continue;
    question.slots.push_back(slot);
    ids.insert(slot->slurm_id());
    needs_all_jobs |= slot->batch->submission.doubted || slot->evidence.events.exit;
    if (slot->evidence.may_have_failed_prolog())
      suspects.insert(slot->evidence.report->nodes.begin(), slot->evidence.report->nodes.end());
    needs_queue |= !slot->evidence.slurm_has_ended() || (slot->evidence.events.exit && !slot->successors);
  }
  // For two ids or more, squeue would load every job of the cluster.
  const std::string selection = !needs_queue                         ? "-"
                                : ids.size() == 1 && !needs_all_jobs ? "--jobs=" + *ids.begin()
                                                                     : "";
  question.lists_all_jobs = selection.empty();
  question.arguments = {selection, slurm::queue_format(), join({suspects.begin(), suspects.end()}, ",")};
  if (has_accounting_) append(question.arguments, slurm::accounting_arguments({ids.begin(), ids.end()}));
  return question;
}

void Poller::read_answer(const Question& question, const Reply& reply) {
  asked_at_ = Clock::now();
  const bool answered = reply.has_part("answered");
  const std::string accounting = reply.part("accounting");
  if (contains(accounting, "storage is disabled") || contains(accounting, "No such file"))
    has_accounting_ = false;
  const ReportIndex queue(slurm::parse_queue(reply.part("queue")), run_id_);
  const ReportIndex accounted(slurm::parse_accounting(accounting), run_id_);
  const Strings failed_nodes = slurm::parse_failed_nodes(reply.part("nodes"));
  for (Slot* slot : question.slots) {
    Evidence& evidence = slot->evidence;
    if (evidence.may_have_failed_prolog() && reply.has_part("nodes")) note_nodes(*slot, failed_nodes);
    if (answered && question.lists_all_jobs && evidence.events.starts > 0)
      slot->successors = queue.jobs_within(slot->job->work_folder(slot->attempt));
    const slurm::JobReport* in_queue = queue.find(*slot);
    const slurm::JobReport* in_books = accounted.find(*slot);
    // Accounting lags, and may show the end of a start that the controller has since requeued.
    const bool books_decide = in_books != nullptr && in_books->has_ended() && answered;
    if (in_queue != nullptr) {
      evidence.report = *in_queue;
    } else if (books_decide) {
      evidence.report = *in_books;
    } else if (answered && !slot->evidence.slurm_has_ended()) {
      evidence.report.reset();
    }
    if (answered) evidence.forgotten = !evidence.report;
    if (in_books != nullptr && evidence.report && in_books->id == evidence.report->id) {
      evidence.report->peak_memory_bytes = in_books->peak_memory_bytes;
      evidence.report->step_ran_out_of_memory = in_books->step_ran_out_of_memory;
    }
    schedule(*slot);
  }
}

void Poller::note_nodes(Slot& slot, const Strings& failed_nodes) const {
  Evidence& evidence = slot.evidence;
  const bool has_failed = std::ranges::any_of(
      evidence.report->nodes, [&](const auto& node) { return contains_item(failed_nodes, node); });
  if (has_failed || (slot.ending_since && Clock::now() >= *slot.ending_since + drain_allowance))
    evidence.node_has_failed = has_failed;
}

void Poller::schedule(Slot& slot) {
  Evidence& evidence = slot.evidence;
  const Events& events = evidence.events;
  const auto now = Clock::now();
  const std::string state = evidence.report ? evidence.report->state : "";
  const bool is_completing = state == "COMPLETING";
  const bool slurm_is_done = evidence.slurm_is_done();
  if (state == "PENDING") {
    slot.ending_since.reset();
  } else if (!slot.ending_since &&
             (slurm_is_done || (is_completing && (events.is_ending() || !evidence.cancel_code.empty())))) {
    slot.ending_since = now;
    slot.ask_pause = 200ms;
  }
  if (slot.ask_at && *slot.ask_at > now && !slot.ending_since) return;
  slot.ask_at = now + std::min(slot.ask_pause, longest_poll_pause);
  slot.ask_pause = std::min(slot.ask_pause * 3, longest_poll_pause);
  if (awaits_accounting(slot)) slot.ask_at = now + 250ms;
  if (evidence.may_have_failed_prolog()) slot.ask_at = now + 800ms;
  if (!slot.ending_since || slurm_is_done) return;

  const auto deadline = *slot.ending_since + (is_completing ? state_.patience / 4 : state_.patience);
  // Only Slurm knows whether a job that it has stopped will run again.
  const bool may_return = slot.batch->options.get("requeue") && (events.signalled || !events.exit) &&
                          evidence.cancel_code.empty();
  evidence.waited_out = now >= deadline && !may_return;
  if (now < deadline) slot.ask_at = std::min(*slot.ask_at, deadline);
}

bool Poller::awaits_accounting(const Slot& slot) const {
  const Events& events = slot.evidence.events;
  // Slurm has taken no sample of a job this short.
  const bool ran_long = events.exit && events.exit->time - events.started_at >= 2;
  return has_accounting_ && ran_long && slot.evidence.slurm_has_ended() &&
         !slot.evidence.report->peak_memory_bytes && slot.ending_since &&
         Clock::now() < *slot.ending_since + accounting_allowance;
}

}  // namespace bridge
