#include "schedulers/slurm/job_state.hpp"

#include <map>

#include "support/text.hpp"

namespace bridge::slurm {
namespace {

bool names_number(const std::string& line, const std::string& number) {
  const auto is_digit_at = [&](std::size_t at) {
    return at < line.size() && std::isdigit(line[at] & 0xff) != 0;
  };
  for (auto at = line.find(number); !number.empty() && at != std::string::npos;
       at = line.find(number, at + 1)) {
    // A time stamp may hold the same digits.
    const bool follows_name = at > 0 && (line[at - 1] == ' ' || line[at - 1] == '=');
    if (follows_name && !is_digit_at(at + number.size())) return true;
  }
  return false;
}

}  // namespace

JobState parse_job_state(std::string_view word) {
  static const std::map<std::string_view, JobState> states{{"PENDING", JobState::pending},
                                                           {"RUNNING", JobState::running},
                                                           {"COMPLETING", JobState::completing},
                                                           {"REVOKED", JobState::revoked},
                                                           {"COMPLETED", JobState::completed},
                                                           {"FAILED", JobState::failed},
                                                           {"CANCELLED", JobState::cancelled},
                                                           {"TIMEOUT", JobState::timed_out},
                                                           {"DEADLINE", JobState::timed_out},
                                                           {"NODE_FAIL", JobState::node_failed},
                                                           {"BOOT_FAIL", JobState::node_failed},
                                                           {"PREEMPTED", JobState::preempted},
                                                           {"OUT_OF_MEMORY", JobState::out_of_memory}};
  const auto found = states.find(word);
  if (found != states.end()) return found->second;
  return word.starts_with("REQUEUE") ? JobState::requeued : JobState::other;
}

std::optional<JobState> parse_daemon_note(const std::string& line, const std::string& job_id) {
  if (!names_number(line, job_id)) return std::nullopt;
  if (contains(line, "exceeded memory limit") || contains(line, "oom-kill") || contains(line, "oom_kill"))
    return JobState::out_of_memory;
  if (!contains(line, "*** JOB ") || (!contains(line, "CANCELLED AT") && !contains(line, "FAILED")))
    return std::nullopt;
  if (contains(line, "DUE TO TIME LIMIT")) return JobState::timed_out;
  if (contains(line, "DUE TO NODE FAILURE")) return JobState::node_failed;
  if (contains(line, "DUE TO PREEMPTION")) return JobState::preempted;
  if (contains(line, "DUE TO JOB REQUEUE")) return JobState::requeued;
  return contains(line, "CANCELLED AT") ? JobState::cancelled : JobState::failed;
}

}  // namespace bridge::slurm
