#include "bridge/remote/run_store.hpp"

#include <fmt/format.h>

#include "support/format_version.hpp"
#include "support/hash.hpp"
#include "support/json.hpp"
#include "support/shell.hpp"

namespace bridge {
namespace {

constexpr int exit_damaged_run = 67;

Json options_to_json(const slurm::Options& options) {
  return encode_base64(shell_join(options.arguments()));
}

/// Names and paths need not be UTF-8, as JSON's strings must.
std::string stored_bytes(const Json& json) {
  return decode_base64(json.get<std::string>()).value_or("");
}

slurm::Options options_from_json(const Json& json) {
  return slurm::Options::parse(stored_bytes(json), "the stored run");
}

/// What a bridge needs to follow a job, fetch its results and submit it again.
Json tracked_job_to_json(const TrackedJob& job) {
  const JobSpec& spec = job.spec;
  Json json;
  json["name"] = encode_base64(spec.name);
  json["description"] = encode_base64(job.description);
  json["options"] = options_to_json(spec.options);
  json["start_folder"] = encode_base64(spec.start_folder);
  json["workspace"] = encode_base64(spec.workspace);
  json["prepares"] = !spec.prepare.empty();
  json["mailbox"] = spec.mailbox;
  json["retries"] = spec.retries;
  json["learnt_excludes"] = spec.learnt_excludes;
  json["queue_timeout"] = spec.queue_timeout.value_or(Seconds(0)).count();
  json["secrets"] = json["fetch"] = json["fetch_optional"] = Json::array();
  for (const auto& [name, value] : spec.secrets) json["secrets"].push_back(name);
  for (const auto& [glob, required] : spec.fetch)
    json[required ? "fetch" : "fetch_optional"].push_back(encode_base64(glob));
  for (const auto& glob : spec.log_copies) json["log_copies"].push_back(encode_base64(glob));
  return json;
}

TrackedJob& adopt_job(RunState& state, const Json& json) {
  JobSpec spec{.name = stored_bytes(json.at("name"))};
  TrackedJob* job = state.find_job(spec.name);
  if (job == nullptr) {
    spec.options = options_from_json(json.at("options"));
    spec.start_folder = stored_bytes(json.at("start_folder"));
    spec.workspace = stored_bytes(json.at("workspace"));
    // The command itself is in the description.
    spec.prepare = json.at("prepares").get<bool>() ? "stored" : "";
    spec.mailbox = json.at("mailbox");
    spec.retries = json.at("retries");
    spec.learnt_excludes = json.at("learnt_excludes");
    if (const int seconds = json.at("queue_timeout"); seconds > 0) spec.queue_timeout = Seconds(seconds);
    for (const auto& glob : json.at("fetch")) spec.fetch.push_back({stored_bytes(glob), true});
    for (const auto& glob : json.at("fetch_optional")) spec.fetch.push_back({stored_bytes(glob), false});
    for (const auto& glob : json.value("log_copies", Json::array()))
      spec.log_copies.push_back(stored_bytes(glob));
    // A job can write this file, so its names must never choose among the runner's variables.
    for (const auto& name : json.at("secrets").get<Strings>()) spec.secrets[name] = "";
    job = &state.add_job(std::move(spec));
    job->lacks_secrets = !job->spec.secrets.empty();
  }
  job->description = stored_bytes(json.at("description"));
  return *job;
}

void adopt_batch(RunState& state, const Json& json) {
  Batch& batch = state.batches.emplace_back();
  batch.number = static_cast<int>(state.batches.size());
  batch.token = json.at("token");
  batch.options = options_from_json(json.at("options"));
  batch.avoided = json.at("avoided").get<Strings>();
  std::vector<TrackedJob*> jobs;
  for (const auto& job : json.at("jobs")) jobs.push_back(&adopt_job(state, job));
  for (const auto& slot : json.at("slots")) {
    TrackedJob& job = *jobs.at(slot.at("job").get<std::size_t>());
    const int index = slot.at("index");
    state.add_slot(batch, job, index, job.is_array() ? std::optional(index) : std::nullopt,
                   slot.at("attempt"));
  }
}

/// The first verdict on a slot stands. A line that a full disk has cut short is skipped.
void adopt_verdicts(Batch& batch, const std::string& lines) {
  std::map<int, Slot*> slots;
  for (auto& slot : batch.slots) slots[slot.index] = &slot;
  for (const auto& line : split_lines(lines)) {
    const Json json = Json::parse(line, nullptr, false);
    const auto found = slots.find(json.is_object() ? json.value("index", -1) : -1);
    if (found == slots.end() || found->second->verdict) continue;
    Slot& slot = *found->second;
    const std::string sequel = json.at("sequel");
    slot.verdict = task_from_json(json);
    slot.sequel = sequel == "retry"       ? Sequel::retry
                  : sequel == "withdrawn" ? Sequel::withdrawn
                                          : Sequel::none;
    slot.verdict_is_stored = true;
    slot.decided_at = Clock::now();
  }
}

}  // namespace

std::string RunHeader::encode() const {
  Json json;
  json["format_version"] = run_folder_format_version;
  json["run_id"] = request.run_id;
  json["kind"] = request.kind;
  json["project"] = request.project;
  json["provenance"] = provenance_to_json(request.provenance);
  json["fingerprint"] = request.fingerprint;
  json["group"] = request.group;
  json["lease"] = request.lease.value_or(Seconds(0)).count();
  json["created_at"] = format_utc(unix_now());
  json["creator"] = creator;
  return dump_json(json);
}

RunHeader RunHeader::decode(const std::string& text, const std::string& run_id) {
  const Json json = Json::parse(text, nullptr, false);
  check_document_version(json, run_folder_format_version, "the run " + run_id,
                         "'slurm-bridge gc' removes old runs");
  RunHeader header{RunRequest{.run_id = run_id,
                              .kind = json.value("kind", ""),
                              .project = json.value("project", ""),
                              .provenance = provenance_from_json(json.value("provenance", Json::object())),
                              .fingerprint = json.value("fingerprint", ""),
                              .group = json.value("group", "")},
                   json.value("creator", "")};
  if (const int lease = json.value("lease", 0); lease > 0) header.request.lease = Seconds(lease);
  return header;
}

std::string encode_batch(const Batch& batch) {
  Json json;
  json["token"] = batch.token;
  json["options"] = options_to_json(batch.options);
  json["avoided"] = batch.avoided;
  const TrackedJob* last = nullptr;
  for (const auto& slot : batch.slots) {
    if (std::exchange(last, slot.job) != slot.job) json["jobs"].push_back(tracked_job_to_json(*slot.job));
    Json& item = json["slots"].emplace_back();
    item["index"] = slot.index;
    item["attempt"] = slot.attempt;
    item["job"] = json["jobs"].size() - 1;
  }
  return dump_json(json, -1);
}

std::string encode_verdict(const Slot& slot) {
  Json json = task_to_json(*slot.verdict);
  json["index"] = slot.index;
  json["sequel"] = slot.sequel == Sequel::retry       ? "retry"
                   : slot.sequel == Sequel::withdrawn ? "withdrawn"
                                                      : "none";
  return dump_json(json, -1) + "\n";
}

StoredRun load_run(RunLink& link, RunState& state) {
  const Reply reply = link.await(
      link.send_outside({"in_run", link.run_id(), "load_run", std::to_string(state.batches.size() + 1)}));
  if (reply.status == exit_no_such_run) {
    throw NoSuchRun(std::string(trim(reply.err)) + " on " + link.cluster().site().name,
                    "check the id and the site; 'slurm-bridge history' lists this machine's runs");
  }
  const auto damaged = [&](std::string_view cause) {
    return DamagedRun(fmt::format("the run {} is damaged: {}", link.run_id(), trim(cause)),
                      "its logs and files are in " + link.cluster().root() + "/runs/" + link.run_id());
  };
  if (reply.status == exit_damaged_run) throw damaged(reply.err);
  link.cluster().check("read the run " + link.run_id(), reply);
  StoredRun run{RunHeader::decode(reply.part("run"), link.run_id())};
  try {
    for (const auto& [label, text] : reply.parts) {
      const Seconds seconds(label == "unwatched" || label == "age" ? parse_integer(trim(text)).value_or(0)
                                                                   : 0);
      if (label == "record") run.record = run_from_json(Json::parse(text, nullptr, false));
      if (label == "unwatched") run.unwatched = seconds;
      if (label == "batch") adopt_batch(state, Json::parse(text));
      if (label == "verdicts") adopt_verdicts(state.batches.back(), text);
      if (label == "age") state.batches.back().created_at -= seconds;
      if (label == "cancelled") {
        for (const auto& line : split_lines(text)) state.cancel_codes.insert(split_once(line, ' '));
      }
    }
  } catch (const Json::exception& error) {
    throw damaged(error.what());
  }
  return run;
}

Strings cancel_unrecorded_run(Cluster& cluster, const std::string& run_id) {
  RunLink link(cluster, run_id);
  return split_lines(
      link.require("look for the run in the queue", link.send_outside({"cancel_unrecorded", run_id})).out);
}

}  // namespace bridge
