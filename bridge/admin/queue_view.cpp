#include "bridge/admin/queue_view.hpp"

#include <fmt/format.h>

#include "bridge/run/record.hpp"
#include "schedulers/slurm/job_report.hpp"
#include "schedulers/slurm/printed.hpp"
#include "schedulers/slurm/wait_reason.hpp"
#include "support/json.hpp"

namespace bridge::admin {
namespace {

std::string origin_words(const JobOrigin& origin) {
  const Provenance& from = origin.provenance;
  Strings words{from.repository, from.commit.substr(0, 7), origin.is_orphan == true ? "(unwatched)" : ""};
  std::erase(words, "");
  return words.empty() ? "run " + origin.run_id : join(words, " ");
}

std::string utc_or_empty(UnixTime time) {
  return time == 0 ? "" : format_utc(time);
}

std::string gpu_types(const QueuedJob& job) {
  Strings types;
  for (const auto& gpus : job.gpus) types.push_back(gpus.type);
  return join(types, ",");
}

Json job_json(const Queue& queue, const QueuedJob& job) {
  const auto time = [](UnixTime value) { return value == 0 ? Json() : Json(format_utc(value)); };
  Json row;
  row["job_id"] = job.id();
  row["name"] = job.name;
  row["user"] = job.user;
  row["account"] = job.account;
  row["qos"] = job.qos;
  row["partition"] = job.partition;
  row["state"] = job.state;
  row["reason"] = job.reason;
  row["reason_text"] = wait_words(job);
  row["nodes"] = slurm::reported_nodes(job.node_list);
  row["node_count"] = job.node_count;
  row["cpus"] = job.cpus;
  row["memory_bytes"] = job.memory_bytes;
  row["gpus"] = slurm::total_count(job.gpus);
  row["gpu_type"] = gpu_types(job);
  row["tasks"] = std::max<std::size_t>(job.tasks.size(), 1);
  row["priority"] = job.priority;
  row["time_limit_seconds"] = job.time_limit_seconds ? Json(*job.time_limit_seconds) : Json();
  row["submitted_at"] = time(job.submitted_at);
  row[job.is_pending() ? "expected_start" : "started_at"] = time(job.started_at);
  if (const JobOrigin* origin = queue.origin_of(job)) {
    Json& run = row["bridge"] = provenance_to_json(origin->provenance);
    run["run_id"] = origin->run_id;
    run["orphan"] = origin->is_orphan ? Json(*origin->is_orphan) : Json();
  }
  return row;
}

}  // namespace

std::string gpu_words(const std::vector<slurm::Gres>& gpus) {
  Strings words;
  for (const auto& kind : gpus)
    words.push_back((kind.type.empty() ? "" : kind.type + ":") + std::to_string(kind.count));
  return join(words, ",");
}

std::string wait_words(const QueuedJob& job) {
  return job.is_pending() ? slurm::explain_wait(job.reason) : "";
}

TextTable queue_table(const Queue& queue) {
  // One long cell would widen every row.
  constexpr std::size_t longest_id = 32;
  constexpr std::size_t longest_name = 80;
  using Fit = TextTable::Fit;
  std::vector<TextTable::Column> columns{{"JOB", Fit::shrink},
                                         {"NAME", Fit::shrink},
                                         {"USER"},
                                         {"PARTITION", Fit::shrink},
                                         {"STATE"},
                                         {"GPUS"},
                                         {"WAITED", Fit::right},
                                         {"RAN", Fit::right},
                                         {"NODES OR REASON", Fit::shrink}};
  const bool has_links = std::ranges::any_of(
      queue.origins, [](const auto& item) { return !item.second.provenance.url.empty(); });
  if (!queue.origins.empty()) columns.push_back({"FROM", Fit::shrink});
  if (has_links) columns.push_back({"CI", Fit::optional});
  TextTable table(std::move(columns));
  for (const auto& job : queue.jobs) {
    const JobOrigin* origin = queue.origin_of(job);
    const bool has_started = !job.is_pending() && job.started_at != 0;
    table.add({clip_to_width(job.id(), longest_id), clip_to_width(printable(job.name), longest_name),
               job.user, job.partition, job.state,
               gpu_words(job.gpus) + (job.tasks.size() > 1 && !job.gpus.empty() ? " each" : ""),
               format_duration(queue.waited(job)),
               has_started ? format_duration(Seconds(std::max<UnixTime>(queue.now - job.started_at, 0))) : "",
               job.is_pending() ? wait_words(job) : job.node_list,
               origin != nullptr ? origin_words(*origin) : "",
               origin != nullptr ? origin->provenance.url : ""});
  }
  return table;
}

std::string queue_csv(const Queue& queue) {
  std::string text = csv_line({"job_id", "name", "user", "partition", "state", "reason", "reason_text",
                               "nodes", "gpus", "gpu_type", "tasks", "submitted_at", "waited_seconds",
                               "run_id", "repository", "commit", "url"});
  for (const auto& job : queue.jobs) {
    const JobOrigin origin = queue.origin_of(job) != nullptr ? *queue.origin_of(job) : JobOrigin();
    text +=
        csv_line({job.id(), job.name, job.user, job.partition, job.state, job.reason, wait_words(job),
                  job.node_list, std::to_string(slurm::total_count(job.gpus)), gpu_types(job),
                  std::to_string(std::max<std::size_t>(job.tasks.size(), 1)), utc_or_empty(job.submitted_at),
                  std::to_string(queue.waited(job).count()), origin.run_id, origin.provenance.repository,
                  origin.provenance.commit, origin.provenance.url});
  }
  return text;
}

/// A line for each job, so that a long queue is never in memory as JSON values.
std::string queue_json(const Queue& queue) {
  std::string text = "{\"jobs\": [";
  for (const auto& job : queue.jobs)
    text.append(&job == queue.jobs.data() ? "\n  " : ",\n  ").append(dump_json(job_json(queue, job), -1));
  return text + "\n]}\n";
}

}  // namespace bridge::admin
