#include "bridge/serve/plan.hpp"

#include <algorithm>
#include <map>

namespace bridge::serve {
namespace {

bool can_take_job(const Allocation& allocation) {
  return allocation.is_live() && !allocation.is_withdrawn && !allocation.has_taken_job &&
         !allocation.has_lost_runner;
}

/// An outage of the controller says nothing about the job.
bool has_failed(const Allocation& allocation) {
  return !allocation.is_live() && !allocation.has_taken_job &&
         allocation.record.reason_code != "controller_unreachable";
}

/// What a job's own allocations have come to.
struct EarlierAllocations {
  const Allocation* usable = nullptr;
  const Allocation* last_failure = nullptr;
  int last_number = 0;
  int failures = 0;
  Strings failed_nodes;

  void add(const Allocation& allocation) {
    last_number = std::max(last_number, allocation.number);
    if (can_take_job(allocation)) usable = &allocation;
    if (!has_failed(allocation)) return;
    ++failures;
    append(failed_nodes, allocation.record.nodes);
    if (last_failure == nullptr || last_failure->number < allocation.number) last_failure = &allocation;
  }

  bool is_hopeless(int retries) const {
    return failures > retries || (last_failure != nullptr && last_failure->record.state == State::rejected);
  }
};

const Allocation* take_spare(std::vector<const Allocation*>& spares, const std::string& pool) {
  const auto found = std::ranges::find(spares, pool, &Allocation::pool);
  if (pool.empty() || found == spares.end()) return nullptr;
  const Allocation* spare = *found;
  spares.erase(found);
  return spare;
}

}  // namespace

Plan make_plan(const std::vector<CiJob>& jobs, const Backlog& backlog,
               const std::vector<Allocation>& allocations, const PollSettings& settings) {
  Plan plan;
  std::map<std::string, EarlierAllocations> by_job;
  std::vector<const Allocation*> spares;
  int room = settings.max_jobs;
  for (const auto& allocation : allocations) {
    by_job[allocation.job_id].add(allocation);
    if (allocation.is_live() && backlog.sources.contains(allocation.source)) --room;
    if (can_take_job(allocation) && !backlog.queued_ids.contains(allocation.job_id) &&
        backlog.complete_sources.contains(allocation.source))
      spares.push_back(&allocation);
  }
  std::ranges::stable_partition(spares, &Allocation::has_started);

  for (const auto& job : jobs) {
    const EarlierAllocations& earlier = by_job[job.id];
    if (earlier.usable != nullptr) {
      plan.waiting.push_back({&job, earlier.usable});
    } else if (earlier.is_hopeless(settings.retries)) {
      plan.hopeless.push_back({&job, earlier.last_failure});
    } else if (const Allocation* spare = take_spare(spares, job.pool); spare != nullptr || room <= 0) {
      plan.waiting.push_back({&job, spare});
    } else {
      plan.starts.push_back({&job, earlier.last_number + 1, earlier.failed_nodes});
      --room;
    }
  }
  for (const Allocation* spare : spares) {
    // One that already has its node is about to take a job of its pool, whose own allocation then goes.
    const bool is_useful = spare->has_started() && !spare->pool.empty() &&
                           std::ranges::find(jobs, spare->pool, &CiJob::pool) != jobs.end();
    if (!is_useful) plan.surplus.push_back(spare);
  }
  return plan;
}

}  // namespace bridge::serve
