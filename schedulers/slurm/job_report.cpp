#include "schedulers/slurm/job_report.hpp"

#include <algorithm>
#include <cmath>

#include "schedulers/slurm/values.hpp"
#include "support/error.hpp"

namespace bridge::slurm {
namespace {

/// No reason or node name holds it, and the folder, which may hold anything, comes last.
constexpr char report_separator = '\x1f';

/// The fields that both commands give: state, exit code, three times, nodes.
JobReport common_report(const Strings& fields, std::size_t first) {
  const auto time_at = [&](std::size_t index) { return parse_integer(fields[first + index]).value_or(0); };
  return {.state = parse_job_state(plain_state(fields[first])),
          .state_name = plain_state(fields[first]),
          .exit_code = reported_exit_code(fields[first + 1]),
          .submitted_at = time_at(2),
          .started_at = time_at(3),
          .ended_at = time_at(4),
          .nodes = reported_nodes(fields[first + 5]),
          .folder = fields.back()};
}

Strings report_fields(const std::string& line, std::size_t count) {
  Strings fields = split(line, report_separator, count);
  for (auto& field : fields) field = trim(field);
  return fields;
}

}  // namespace

std::string plain_state(std::string_view text) {
  return std::string(text.substr(0, text.find_first_of(" +")));
}

std::optional<int> reported_exit_code(std::string_view text) {
  const auto [first, second] = split_once(text, ':');
  const auto number = parse_integer(first);
  if (!number || *number < 0 || *number > 0xffff) return std::nullopt;
  const bool is_pair = contains(text, ":");
  const auto signal = is_pair ? parse_integer(second).value_or(0) : *number & 0x7f;
  return static_cast<int>(signal != 0 ? 128 + signal : is_pair ? *number : *number >> 8);
}

Strings reported_nodes(const std::string& text) {
  if (text.find_first_of(" (") != std::string::npos || text == "N/A" || text == "None") return {};
  try {
    return expand_hostlist(text);
  } catch (const Error&) {
    return {};
  }
}

std::optional<std::uint64_t> reported_bytes(const std::string& text) {
  char* unit = nullptr;
  const double amount = std::strtod(text.c_str(), &unit);
  if (!(amount > 0 && amount < 1e18)) return std::nullopt;
  const auto power = std::string_view("KMGT").find(*unit);
  return static_cast<std::uint64_t>(power == std::string_view::npos ? amount
                                                                    : amount * std::pow(1024, power + 1));
}

std::vector<int> accounted_tasks(const std::string& text) {
  try {
    return ArraySpec::parse(replace_all(replace_all(text, "[", ""), "]", "")).tasks;
  } catch (const Error&) {
    return {};
  }
}

bool lacks_accounting(std::string_view text) {
  return contains(text, "storage is disabled") || contains(text, "No such file");
}

std::string queue_format() {
  const Strings names{"ArrayJobID", "ArrayTaskID", "State",  "exit_code",   "SubmitTime", "StartTime",
                      "EndTime",    "NodeList",    "Reason", "PreemptTime", "Partition",  "WorkDir:"};
  return "--Format=" + join(names, std::string{':', report_separator, ','});
}

std::vector<JobReport> parse_queue(std::string_view text) {
  std::vector<JobReport> reports;
  for (const auto& line : split_lines(text)) {
    const Strings fields = report_fields(line, 12);
    if (fields.size() != 12 || !parse_integer(fields[0])) continue;
    JobReport& report = reports.emplace_back(common_report(fields, 2));
    report.id = fields[0];
    if (const auto task = parse_integer(fields[1])) report.task = static_cast<int>(*task);
    report.reason = fields[8] == "None" ? "" : fields[8];
    report.was_preempted = parse_integer(fields[9]).value_or(0) > 0;
    report.has_several_partitions = contains(fields[10], ",");
  }
  return reports;
}

Strings parse_failed_nodes(std::string_view text) {
  Strings nodes;
  for (const auto& line : split_lines(text)) {
    const auto [name, state] = split_once(line, ' ');
    if (state.starts_with("drain") || state.starts_with("down") || state.starts_with("fail"))
      nodes.push_back(name);
  }
  return nodes;
}

Strings accounting_arguments(const Strings& ids) {
  return {"--noheader", "--parsable2", std::string("--delimiter=") + report_separator,
          "--jobs=" + join(ids, ","),
          "--format=JobID,State,ExitCode,Submit,Start,End,NodeList,MaxRSS,WorkDir"};
}

std::vector<JobReport> parse_accounting(std::string_view text) {
  std::vector<JobReport> reports;
  std::string last_job;
  for (const auto& line : split_lines(text)) {
    const Strings fields = report_fields(line, 9);
    if (fields.size() != 9) continue;
    const auto [job, step] = split_once(fields[0], '.');
    JobReport report = common_report(fields, 1);
    if (!step.empty()) {
      if (job != last_job || reports.empty()) continue;
      JobReport& whole = reports.back();
      whole.peak_memory_bytes = std::max(whole.peak_memory_bytes, reported_bytes(fields[7]));
      whole.step_ran_out_of_memory |= report.state == JobState::out_of_memory;
      continue;
    }
    const auto [id, tasks] = split_once(job, '_');
    if (!parse_integer(id)) continue;
    last_job = job;
    report.id = id;
    if (tasks.empty()) reports.push_back(report);
    for (const int task : tasks.empty() ? std::vector<int>() : accounted_tasks(tasks)) {
      report.task = task;
      reports.push_back(report);
    }
  }
  return reports;
}

}  // namespace bridge::slurm
