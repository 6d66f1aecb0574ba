#include "bridge/remote/batcher.hpp"

#include <fmt/format.h>

#include <set>

#include "bridge/remote/batch_script.hpp"
#include "bridge/remote/run_store.hpp"
#include "bridge/remote/upload.hpp"
#include "schedulers/slurm/values.hpp"
#include "support/hash.hpp"

namespace bridge {
namespace {

/// Slurm's defaults allow 1,001 tasks and a script of 4 MB.
constexpr std::size_t most_bundled_jobs = 1000;
constexpr std::size_t most_bundled_bytes = 2 << 20;
/// Each is an sbatch at work on the login node.
constexpr int most_unsubmitted_batches = 4;

/// Jobs with the same text may share a batch.
std::string bundle_kind(const TrackedJob& job, int attempt) {
  const JobSpec& spec = job.spec;
  if (job.is_array() || !spec.prepare.empty() || attempt > 1) return "alone " + job.key;
  return join(spec.options.arguments(), "\n") + (spec.learnt_excludes ? "" : "\nanywhere");
}

Strings nodes_at_fault(const TrackedJob& job) {
  Strings nodes;
  for (const Slot* slot : job.slots) {
    if (!slot->verdict || !is_fault_of_node(*slot->verdict)) continue;
    for (const auto& node : slot->verdict->nodes) {
      if (!contains_item(nodes, node)) nodes.push_back(node);
    }
  }
  return nodes;
}

}  // namespace

void join_group(RunLink& link, const std::string& project, const std::string& group,
                const std::string& target) {
  const std::string folder = fmt::format("projects/{}/groups/{}", project_key(project), job_key(group));
  link.defer("join the group " + group, link.send({"join_group", folder, target}));
}

std::vector<Batcher::Due> Batcher::due_tasks() {
  std::vector<Due> due;
  std::set<const TrackedJob*> queued;
  for (const Slot* slot : state_.open_slots()) queued.insert(slot->job);
  for (auto& job : state_.jobs) {
    if (!job.is_wanted || job.result) continue;
    if (request_.max_parallel > 0 && std::ssize(queued) >= request_.max_parallel && !queued.contains(&job))
      continue;
    for (const auto& [task, latest] : job.latest) {
      const int attempt = state_.next_attempt(job, latest);
      if (attempt == 0) continue;
      due.push_back({&job, task, attempt});
      queued.insert(&job);
    }
  }
  return due;
}

/// Half of the smallest batch that the cluster has found too large.
std::size_t Batcher::bundle_limit() const {
  std::size_t limit = most_bundled_jobs;
  for (const auto& batch : state_.batches) {
    if (batch.slots.front().sequel == Sequel::withdrawn) limit = std::min(limit, batch.slots.size() / 2);
  }
  return std::max<std::size_t>(limit, 1);
}

void Batcher::publish_due() {
  std::set<const Batch*> unsubmitted;
  for (const Slot* slot : state_.open_slots()) {
    if (!slot->verdict && slot->slurm_id().empty()) unsubmitted.insert(slot->batch);
  }
  int room = most_unsubmitted_batches - static_cast<int>(unsubmitted.size());
  if (room <= 0) return;
  std::vector<std::vector<Due>> kinds;
  std::map<std::string, std::size_t> place;
  for (const auto& due : due_tasks()) {
    const auto [found, is_new] = place.try_emplace(bundle_kind(*due.job, due.attempt), kinds.size());
    if (is_new) kinds.emplace_back();
    kinds[found->second].push_back(due);
  }
  const std::size_t limit = bundle_limit();
  for (const auto& kind : kinds) {
    for (auto next = kind.begin(); next != kind.end() && room > 0; --room) {
      std::vector<Due> members;
      std::size_t bytes = 0;
      while (next != kind.end() && (next->task || (members.size() < limit && bytes < most_bundled_bytes))) {
        stage(*next->job);
        bytes += next->job->description.size();
        members.push_back(*next++);
      }
      // An upload awaits replies, and one of them may have shown that another bridge is ahead.
      if (conflict_) return;
      publish(members);
    }
  }
}

void Batcher::stage(TrackedJob& job) {
  const Slot* last = job.slots.empty() ? nullptr : job.slots.back();
  if (last != nullptr && last->verdict && last->verdict->reason_code == "damaged_stage" &&
      !job.spec.stages.empty() && damaged_.insert(last).second) {
    job.description.clear();
    for (const auto& stage : job.spec.stages) packs_.erase(stage);
  }
  if (!job.description.empty()) return;
  Strings packs;
  for (const auto& stage : job.spec.stages) {
    if (!packs_.contains(stage)) {
      packs_.emplace(stage, upload_stage(link_, *stage, "projects/" + project_key(request_.project)));
    }
    append(packs, packs_.at(stage));
  }
  job.description = describe_job(job.spec, packs);
  if (!job.spec.group.empty()) join_group(link_, request_.project, job.spec.group, job.key);
}

void Batcher::publish(const std::vector<Due>& members) {
  const TrackedJob& first = *members.front().job;
  const std::string previous = state_.batches.empty() ? "" : state_.batches.back().token;
  Batch& batch = state_.batches.emplace_back();
  batch.number = static_cast<int>(state_.batches.size());
  batch.token = random_hex(16);
  batch.options = first.spec.options;
  batch.avoided = nodes_at_fault(first);
  batch.is_known = true;

  slurm::ArraySpec array =
      first.is_array() ? slurm::ArraySpec::parse(*batch.options.get("array")) : slurm::ArraySpec();
  array.tasks.clear();
  std::vector<ScriptJob> script_jobs;
  std::string tasks;
  std::set<std::string> packs;
  Strings secrets;
  for (const auto& [job, task, attempt] : members) {
    const int index = task.value_or(static_cast<int>(batch.slots.size()));
    const bool is_new_job = batch.slots.empty() || batch.slots.back().job != job;
    state_.add_slot(batch, *job, index, task, attempt);
    array.tasks.push_back(index);
    tasks += fmt::format("{} {} {}\n", index, job->key, job->spec.mailbox ? "yes" : "");
    if (!is_new_job) continue;
    const bool is_bundled = !task && members.size() > 1;
    script_jobs.push_back({is_bundled ? std::optional(index) : std::nullopt, job->folder_number(attempt),
                           job->description, job->spec.options.get("array")});
    if (!job->spec.secrets.empty()) append(secrets, {job->key, describe_secrets(job->spec.secrets)});
    for (const auto& stage : job->spec.stages) {
      if (const auto found = packs_.find(stage); found != packs_.end())
        packs.insert(found->second.begin(), found->second.end());
    }
  }
  if (first.is_array() || members.size() > 1) batch.options.set("array", array.to_sbatch());

  Strings command{"publish_batch",
                  std::to_string(batch.number),
                  batch.token,
                  previous,
                  encode_batch(batch),
                  render_batch_script(batch.options, script_jobs, request_),
                  tasks,
                  join({packs.begin(), packs.end()}, " ")};
  append(command, secrets);
  link_.defer("store the batch script", link_.send(command),
              [this, number = batch.number, token = batch.token](const Reply& reply) {
                if (reply.out != token && !conflict_) conflict_ = number;
              });
}

}  // namespace bridge
