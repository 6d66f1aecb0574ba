#include "bridge/engine/events.hpp"

#include <tuple>

#include "schedulers/slurm/values.hpp"

namespace bridge {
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

void read_slurm_note(Events& events, const std::string& line) {
  if (!names_number(line, events.raw_id)) return;
  if (contains(line, "exceeded memory limit") || contains(line, "oom-kill") || contains(line, "oom_kill")) {
    events.out_of_memory = true;
    if (events.noted_state.empty()) events.noted_state = "OUT_OF_MEMORY";
  } else if (contains(line, "*** JOB ") && (contains(line, "CANCELLED AT") || contains(line, "FAILED"))) {
    events.noted_state = contains(line, "DUE TO TIME LIMIT")     ? "TIMEOUT"
                         : contains(line, "DUE TO NODE FAILURE") ? "NODE_FAIL"
                         : contains(line, "DUE TO PREEMPTION")   ? "PREEMPTED"
                         : contains(line, "DUE TO JOB REQUEUE")  ? "REQUEUED"
                         : contains(line, "CANCELLED AT")        ? "CANCELLED"
                                                                 : "FAILED";
  }
}

}  // namespace

void Events::read_line(const std::string& line) {
  if (!line.starts_with("@ ")) return read_slurm_note(*this, line);
  const auto [kind, rest] = split_once(std::string_view(line).substr(2), ' ');
  const Strings words = split(rest, ' ');
  const auto number = [&](std::size_t index) { return parse_integer(words[index]).value_or(0); };
  const auto size = [&](std::size_t index) {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(0, number(index)));
  };
  if (kind == "started" && words.size() >= 4 && number(1) > 0) {
    *this = {starts + 1, words[0], words[1], number(2), slurm::expand_hostlist(words[3])};
  } else if (kind == "exited" && words.size() >= 5 && parse_integer(words[0])) {
    exit = Exit{static_cast<int>(number(0)), number(1), size(2), size(3), size(4)};
  } else if (kind == "fault" && fault.empty()) {
    std::tie(fault, fault_detail) = split_once(rest, ' ');
  } else if (kind == "gpu") {
    const auto [name, version] = split_once(rest, ',');
    gpu = trim(name);
    driver = trim(version);
  } else if (kind == "warned") {
    warned_at = number(0);
  } else if (kind == "phase") {
    phase = rest;
  }
  healthy |= kind == "healthy";
  launched |= kind == "launched";
  signalled |= kind == "signalled";
  step_signalled |= kind == "step_signalled";
  step_killed |= kind == "step_killed";
  out_of_memory |= kind == "out_of_memory";
}

}  // namespace bridge
