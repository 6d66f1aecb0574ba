#include "bridge/run/record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/error.hpp"
#include "support/json.hpp"
#include "support/log.hpp"

namespace bridge {
namespace {

constexpr std::array state_names{"pending",       "running",   "succeeded", "failed",        "timed_out",
                                 "out_of_memory", "cancelled", "rejected",  "cluster_fault", "lost"};

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json time_or_null(UnixTime time) {
  return time == 0 ? Json() : Json(format_utc(time));
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

template <typename T>
std::optional<T> record_field(const Json& json, const char* name) {
  const auto found = json.find(name);
  return found == json.end() || found->is_null() ? std::nullopt : std::optional(found->get<T>());
}

UnixTime record_time(const Json& json, const char* name) {
  std::tm parts{};
  const auto text = record_field<std::string>(json, name);
  return text && ::strptime(text->c_str(), "%Y-%m-%dT%H:%M:%SZ", &parts) != nullptr ? ::timegm(&parts) : 0;
}

/// The part that speaks for the whole: a running one, a pending one, the first that failed, or the first.
template <typename Part>
const Part& leading_part(const std::vector<Part>& parts) {
  return *std::ranges::min_element(parts, {}, [](const Part& part) {
    return part.state == State::running ? 0 : part.state == State::pending ? 1 : part.exit_code != 0 ? 2 : 3;
  });
}

template <typename Part>
void span_parts(TaskRecord& whole, const std::vector<Part>& parts) {
  const auto earliest = [](UnixTime one, UnixTime other) {
    return one == 0 || other == 0 ? one + other : std::min(one, other);
  };
  for (const auto& part : parts) {
    whole.submitted_at = earliest(whole.submitted_at, part.submitted_at);
    whole.started_at = earliest(whole.started_at, part.started_at);
    if (has_ended(whole.state)) whole.ended_at = std::max(whole.ended_at, part.ended_at);
    whole.attempts = std::max(whole.attempts, part.attempts);
    whole.peak_memory_bytes = std::max(whole.peak_memory_bytes, part.peak_memory_bytes);
    for (const auto& node : part.nodes) {
      if (!contains_item(whole.nodes, node)) whole.nodes.push_back(node);
    }
  }
}

}  // namespace

std::string_view state_name(State state) {
  return state_names.at(static_cast<std::size_t>(state));
}

State parse_state(std::string_view name) {
  const auto found = std::ranges::find(state_names, name);
  return found == state_names.end() ? State::lost : static_cast<State>(found - state_names.begin());
}

void check_format_version(const Json& json, int newest, const std::string& what) {
  const auto version = json.is_object() ? record_field<int>(json, "format_version") : std::nullopt;
  if (!version) throw Error(what + " is damaged", "'slurm-bridge gc' removes old runs");
  if (*version > newest) {
    throw Error(
        fmt::format("{} has format version {}, and this release reads up to {}", what, *version, newest),
        "upgrade slurm-bridge");
  }
}

JobRecord summarize_tasks(std::vector<TaskRecord> tasks) {
  JobRecord job;
  if (tasks.empty()) return job;
  static_cast<TaskRecord&>(job) = leading_part(tasks);
  span_parts(job, tasks);
  if (job.task) {
    if (job.exit_code.value_or(0) != 0) job.reason = fmt::format("task {}: {}", *job.task, job.reason);
    job.job_id = split_once(job.job_id, '_').first;
    job.task.reset();
  }
  job.tasks = std::move(tasks);
  return job;
}

RunRecord summarize_jobs(std::vector<JobRecord> jobs) {
  RunRecord run;
  if (jobs.empty()) return run;
  static_cast<JobRecord&>(run) = leading_part(jobs);
  span_parts(run, jobs);
  run.fetched.clear();
  for (const auto& job : jobs) append(run.fetched, job.fetched);
  run.jobs = std::move(jobs);
  return run;
}

Json task_to_json(const TaskRecord& task) {
  Json json;
  json["task"] = or_null(task.task);
  json["job_id"] = text_or_null(task.job_id);
  json["state"] = state_name(task.state);
  json["exit_code"] = or_null(task.exit_code);
  json["job_exit_code"] = or_null(task.job_exit_code);
  json["reason"] = log::mask(task.reason);
  json["reason_code"] = task.reason_code;
  json["hint"] = text_or_null(task.hint);
  json["decided_by"] = text_or_null(task.decided_by);
  json["slurm_state"] = text_or_null(task.slurm_state);
  json["nodes"] = task.nodes;
  json["gpu"] = text_or_null(task.gpu);
  json["driver"] = text_or_null(task.driver);
  json["attempts"] = task.attempts;
  json["submitted_at"] = time_or_null(task.submitted_at);
  json["started_at"] = time_or_null(task.started_at);
  json["ended_at"] = time_or_null(task.ended_at);
  json["peak_memory_bytes"] = or_null(task.peak_memory_bytes);
  json["requested_memory_bytes"] = or_null(task.requested_memory_bytes);
  return json;
}

TaskRecord task_from_json(const Json& json) {
  const auto text = [&](const char* name) { return record_field<std::string>(json, name).value_or(""); };
  return {record_field<int>(json, "task"),
          text("job_id"),
          parse_state(text("state")),
          record_field<int>(json, "exit_code"),
          record_field<int>(json, "job_exit_code"),
          text("reason"),
          text("reason_code"),
          text("hint"),
          text("decided_by"),
          text("slurm_state"),
          record_field<Strings>(json, "nodes").value_or(Strings()),
          text("gpu"),
          text("driver"),
          record_field<int>(json, "attempts").value_or(0),
          record_time(json, "submitted_at"),
          record_time(json, "started_at"),
          record_time(json, "ended_at"),
          record_field<std::uint64_t>(json, "peak_memory_bytes"),
          record_field<std::uint64_t>(json, "requested_memory_bytes")};
}

Json job_to_json(const JobRecord& job) {
  Json json = task_to_json(job);
  json.erase("task");
  json["name"] = job.name;
  json["slurm_options"] = job.slurm_options;
  json["fetched"] = job.fetched;
  json["fetch_error"] = text_or_null(log::mask(job.fetch_error));
  json["tasks"] = Json::array();
  for (const auto& task : job.tasks) json["tasks"].push_back(task_to_json(task));
  return json;
}

Json provenance_to_json(const Provenance& from) {
  Json json;
  json["ci"] = text_or_null(from.ci);
  json["repository"] = text_or_null(from.repository);
  json["commit"] = text_or_null(from.commit);
  json["branch"] = text_or_null(from.branch);
  json["url"] = text_or_null(from.url);
  return json;
}

Provenance provenance_from_json(const Json& json) {
  const auto text = [&](const char* name) { return record_field<std::string>(json, name).value_or(""); };
  return {text("ci"), text("repository"), text("commit"), text("branch"), text("url")};
}

Json run_to_json(const RunRecord& run) {
  Json json = job_to_json(run);
  json["format_version"] = record_format_version;
  json["run_id"] = text_or_null(run.run_id);
  json["site"] = run.site;
  json["project"] = run.project;
  json["provenance"] = provenance_to_json(run.provenance);
  json["jobs"] = Json::array();
  for (const auto& job : run.jobs) json["jobs"].push_back(job_to_json(job));
  return json;
}

RunRecord run_from_json(const Json& json) {
  check_format_version(json, record_format_version, "the run's record");
  const auto job_from_json = [](const Json& item) {
    JobRecord job{task_from_json(item), item.at("name"), item.at("slurm_options")};
    for (const auto& task : item.at("tasks")) job.tasks.push_back(task_from_json(task));
    job.fetched = item.at("fetched").get<Strings>();
    job.fetch_error = record_field<std::string>(item, "fetch_error").value_or("");
    return job;
  };
  RunRecord run{job_from_json(json), record_field<std::string>(json, "run_id").value_or(""), json.at("site"),
                json.at("project"), provenance_from_json(json.at("provenance"))};
  for (const auto& job : json.at("jobs")) run.jobs.push_back(job_from_json(job));
  return run;
}

std::string memory_summary(const TaskRecord& job) {
  const std::string asked = job.requested_memory_bytes ? format_bytes(*job.requested_memory_bytes) : "";
  if (job.peak_memory_bytes)
    return format_bytes(*job.peak_memory_bytes) + (asked.empty() ? "" : " of " + asked);
  return asked.empty() ? "" : asked + " asked for";
}

std::string outcome_line(const JobRecord& job) {
  const auto span = [](UnixTime from, UnixTime to) {
    return format_duration(Seconds(std::max<UnixTime>(0, to - from)));
  };
  std::string line = replace_all(state_name(job.state), "_", " ");
  if (job.nodes.size() > 4) line += fmt::format(" on {} nodes", job.nodes.size());
  if (job.nodes.size() <= 4 && !job.nodes.empty()) line += " on " + join(job.nodes, ",");
  if (job.state != State::succeeded && !job.reason.empty()) line += " (" + job.reason + ")";
  Strings facts;
  if (job.submitted_at != 0 && job.started_at != 0)
    facts.push_back("queued " + span(job.submitted_at, job.started_at));
  if (job.started_at != 0 && job.ended_at != 0) facts.push_back("ran " + span(job.started_at, job.ended_at));
  if (job.peak_memory_bytes) facts.push_back("peak memory " + memory_summary(job));
  if (!job.peak_memory_bytes && job.state == State::out_of_memory && job.requested_memory_bytes)
    facts.push_back(memory_summary(job));
  if (job.attempts > 1) facts.push_back(fmt::format("{} attempts", job.attempts));
  if (job.decided_by == "events") facts.emplace_back("unconfirmed by Slurm");
  return facts.empty() ? line : line + ": " + join(facts, ", ");
}

}  // namespace bridge
