#include "bridge/serve/server.hpp"

#include <algorithm>

#include "bridge/config/labels.hpp"
#include "support/signals.hpp"

namespace bridge::serve {
namespace {

constexpr Seconds settling_limit{45};
constexpr Seconds longest_pause{300};

Error failure_of(const Allocation& allocation) {
  const TaskRecord& record = allocation.record;
  if (record.state == State::rejected) return Error(record.reason, record.hint);
  return Error(
      fmt::format("its last allocation failed: {}",
                  allocation.last_line.empty() || record.state != State::failed ? record.reason
                                                                                : allocation.last_line),
      fmt::format("see 'slurm-bridge logs {} --job {}'", allocation.run_id, allocation.name()));
}

std::string wait_of(const Allocation* allocation, int max_jobs) {
  if (allocation == nullptr)
    return fmt::format("Waiting: slurm-bridge has {} jobs on the cluster, which is its max-jobs", max_jobs);
  const TaskRecord& record = allocation->record;
  if (record.job_id.empty()) return "";
  if (allocation->has_started())
    return fmt::format("Slurm job {} has started on {}", record.job_id, join(record.nodes, ","));
  return fmt::format("Slurm job {} waits{}", record.job_id,
                     record.reason.empty() ? "" : ": " + record.reason);
}

/// A label with a mistake has the job refused only if its other labels are ours.
bool has_foreign_label(const Config& config, const Strings& labels) {
  return std::ranges::any_of(labels, [&](const std::string& label) {
    if (is_direct_label(label)) return false;
    // Beside another label, `self-hosted` and its like need no entry.
    const MappedLabels alone = map_labels(config, {label});
    return alone.placement.local || !map_labels(config, {label, "modules="}).unmapped.empty();
  });
}

}  // namespace

Server::Server(Service& service, const Config& config, const std::vector<Site>& sites)
    : service_(service), config_(config) {
  for (const auto& site : sites) sites_.emplace_back(site, service);
}

void Server::on_site(ServedSite& site, const std::function<void()>& work) {
  if (site.fault) return;
  try {
    work();
  } catch (const Error& error) {
    // Its settings are wrong, and nothing has been started yet.
    if (&site == &sites_.front() && !site.ledger.has_logged_in()) throw;
    problems_.report(error);
    site.ledger.forget();
    site.fault = error;
    site.pause = std::min(std::max(site.pause * 4, service_.settings().poll), longest_pause * 3);
    site.retry_at = Clock::now() + site.pause;
  }
}

void Server::refuse(const CiJob& job, const Error& reason) {
  const std::string text = reason.what() + (reason.hint().empty() ? "" : " (" + reason.hint() + ")");
  problems_.attempt([&] {
    if (service_.refuse(job, text, has_runners_))
      log::warn("{} (job {}) is not served: {}", job.title, job.id, short_line(text, 1000));
  });
}

void Server::distribute(const Backlog& backlog) {
  std::vector<std::pair<const CiJob*, Error>> refused;
  for (auto& site : sites_) site.jobs.clear();
  for (const auto& job : backlog.jobs) {
    try {
      const MappedLabels mapped = map_labels(config_, job.labels);
      if (!mapped.unmapped.empty() || mapped.placement.local) continue;
      if (!job.fork.empty()) throw fork_refusal(job.fork);
      const auto named = std::ranges::find(sites_, mapped.placement.site,
                                           [](const ServedSite& site) { return site.ledger.site().name; });
      (named == sites_.end() ? sites_.front() : *named).jobs.push_back(job);
    } catch (const Error& error) {
      if (!has_foreign_label(config_, job.labels)) refused.emplace_back(&job, error);
    }
  }
  has_runners_ = std::ranges::any_of(sites_, [](const ServedSite& site) { return !site.jobs.empty(); });
  for (const auto& [job, reason] : refused) refuse(*job, reason);
}

JobSpec Server::spec_of(const CiJob& job, const Allocation& allocation, const Site& site) const {
  const Label label = map_labels(config_, job.labels).placement;
  JobSpec spec;
  spec.name = allocation.name();
  spec.options.set("job-name", short_line(job.title, 100));
  spec.options.merge(label.options);
  spec.modules = label.modules;
  if (!label.setup.empty()) spec.setup.push_back(label.setup);
  if (!label.image.empty()) spec.image = resolve_image(config_, label.image);
  // Only the service can say whether the job is still to be run, so the plan does the retrying.
  spec.retries = 0;
  spec.script_is_generated = true;
  service_.describe_runner(job, spec);
  try {
    for (const char* option : {"array", "wrap", "chdir", "requeue"}) {
      if (spec.options.get(option))
        throw Error(fmt::format("--{} cannot be used for a runner", option),
                    "remove it from the job's labels");
    }
    return resolve_job(std::move(spec), site);
  } catch (const Error& error) {
    throw Refusal(error.what(), error.hint());
  }
}

void Server::start(Ledger& ledger, const Plan::Start& start) {
  const CiJob& job = *start.job;
  Allocation allocation;
  allocation.job_id = job.id;
  allocation.number = start.number;
  allocation.source = job.source;
  allocation.pool = job.pool;
  JobSpec spec;
  try {
    spec = spec_of(job, allocation, ledger.site());
    spec.secrets = service_.admit(job, allocation, ledger.site_id());
  } catch (const Refusal& refusal) {
    return refuse(job, refusal);
  } catch (const Error& error) {
    return problems_.report(error);
  }
  spec.avoided = start.avoided;
  log::info("{} gets the allocation {}", job.title, allocation.name());
  ledger.start(job, allocation, std::move(spec));
}

void Server::withdraw(Ledger& ledger, const Allocation& allocation) {
  Withdrawal how = Withdrawal::not_now;
  problems_.attempt([&] { how = service_.withdraw(allocation); });
  ledger.withdraw(allocation, how, "no_longer_needed");
}

void Server::serve_site(ServedSite& site, const Backlog& backlog) {
  Ledger& ledger = site.ledger;
  ledger.open_runs_of(site.jobs);
  std::vector<Allocation> allocations = ledger.allocations();
  service_.review(allocations, backlog, ledger.site_id(), problems_);
  for (const auto& allocation : allocations) {
    if (!allocation.is_live() || allocation.is_withdrawn) continue;
    if (allocation.has_taken_fork) {
      log::warn("the runner {} was given a job from a fork, and is stopped", allocation.runner_name);
      ledger.withdraw(allocation, Withdrawal::now, "job_from_a_fork");
    } else if (allocation.has_lost_runner && !allocation.has_started()) {
      ledger.withdraw(allocation, Withdrawal::now, "its_runner_was_removed");
    }
  }
  const Plan plan = make_plan(site.jobs, backlog, allocations, service_.settings());
  for (const auto& each : plan.starts) start(ledger, each);
  for (const Allocation* allocation : plan.surplus) withdraw(ledger, *allocation);
  for (const auto& [job, allocation] : plan.hopeless) refuse(*job, failure_of(*allocation));
  for (const auto& [job, allocation] : plan.waiting) {
    const std::string reason = wait_of(allocation, service_.settings().max_jobs);
    if (!reason.empty()) service_.tell_wait(*job, reason);
  }
}

bool Server::pass(bool is_only_pass) {
  // The allocations are read before the service. The other way round, a job that has just run would seem to
  // wait with no allocation left, and get another.
  for (auto& site : sites_) {
    if (site.fault && Clock::now() >= site.retry_at) site.fault.reset();
    if (site.fault) problems_.report(*site.fault);
    on_site(site, [&] {
      site.ledger.refresh();
      if (is_only_pass) site.ledger.catch_up(settling_limit);
    });
  }
  const Backlog backlog = service_.poll(problems_);
  failed_polls_ = backlog.complete_sources.empty() && backlog.queued_ids.empty() ? failed_polls_ + 1 : 0;
  distribute(backlog);
  for (auto& site : sites_) {
    on_site(site, [&] {
      serve_site(site, backlog);
      site.pause = Seconds(0);
      if (!is_only_pass) return;
      site.ledger.settle(settling_limit);
      // What Slurm has just refused is told now, and not at the next start.
      const auto allocations = site.ledger.allocations();
      for (const auto& [job, last] :
           make_plan(site.jobs, backlog, allocations, service_.settings()).hopeless) {
        if (last->record.state == State::rejected) refuse(*job, failure_of(*last));
      }
      site.ledger.store_live_runs();
    });
  }
  service_.end_pass(problems_);
  return !problems_.end_pass();
}

bool Server::serve_once() {
  catch_interrupts();
  return pass(true);
}

void Server::follow_until(Clock::time_point end) {
  do {
    const auto left = std::chrono::ceil<Milliseconds>(end - Clock::now());
    const Milliseconds wait = std::clamp(left, Milliseconds(0), Milliseconds(200));
    bool has_waited = false;
    for (auto& site : sites_) on_site(site, [&] { has_waited |= site.ledger.advance(wait); });
    pause_for(has_waited ? Milliseconds(0) : wait);
  } while (Clock::now() < end);
}

void Server::serve_until_stopped() {
  catch_interrupts();
  const Seconds poll = service_.settings().poll;
  log::info("serving {} every {}", service_.url(), format_duration(poll));
  try {
    for (;;) {
      const auto began = Clock::now();
      pass(false);
      const Seconds pause = poll * (1 << std::clamp(failed_polls_ - 1, 0, 4));
      const Clock::time_point next_pass = began + std::min(pause, std::max(poll, longest_pause));
      // However long a pass takes, the allocations get their turn.
      follow_until(std::max(next_pass, Clock::now() + Milliseconds(500)));
    }
  } catch (const Interrupted&) {
    log::info("stopping; the allocations go on, and the next start takes them up");
  }
}

}  // namespace bridge::serve
