#include "bridge/admin/usage.hpp"

#include <algorithm>

#include "schedulers/slurm/printed.hpp"
#include "support/log.hpp"

namespace bridge::admin {
namespace {

void count_on_nodes(Usage& usage, const slurm::AccountedJob& job) {
  if (!job.has_ended() || job.state == slurm::JobState::cancelled || job.state == slurm::JobState::preempted)
    return;
  for (const auto& name : job.nodes) {
    Usage::NodeRecord& node = usage.nodes[name];
    ++node.jobs;
    node.failed += job.state != slurm::JobState::completed ? 1 : 0;
    node.node_failures += job.state == slurm::JobState::node_failed ? 1 : 0;
  }
}

void count_memory(Usage& usage, const slurm::AccountedJob& job) {
  const std::uint64_t peak = job.peak_memory_bytes.value_or(0);
  const bool ran_out = job.ran_out_of_memory();
  // A job that was cut short, or too brief to be sampled, tells nothing of what it needs.
  if (job.memory_per_node == 0 || (!ran_out && (job.state != slurm::JobState::completed || peak == 0)))
    return;
  Usage::Memory& memory = usage.memory[{job.user, job.name}];
  ++memory.jobs;
  memory.asked = std::max(memory.asked, job.memory_per_node);
  memory.peak = std::max(memory.peak, peak);
  if (ran_out) memory.too_little = std::max(memory.too_little, job.memory_per_node);
}

}  // namespace

std::string Usage::Memory::suggestion() const {
  if (too_little >= asked) return {};
  const std::uint64_t mebibytes = (std::max(peak, too_little) / 5 * 6 >> 20) + 1;
  const std::uint64_t step = mebibytes > 2048 ? 1024 : 128;
  return slurm::MemorySize::parse(std::to_string((mebibytes + step - 1) / step * step)).to_sbatch();
}

Usage summarize_usage(const std::vector<slurm::AccountedJob>& jobs, UnixTime from, UnixTime to) {
  Usage usage{from, to};
  std::map<std::string, std::vector<UnixTime>> waits;
  for (const auto& job : jobs) {
    if (job.started_at == 0) continue;
    ++usage.jobs;
    const UnixTime end = job.ended_at == 0 ? to : std::min(job.ended_at, to);
    const double hours =
        static_cast<double>(std::max<UnixTime>(end - std::max(job.started_at, from), 0)) / 3600;
    for (const auto& gpus : job.gpus)
      usage.gpu_hours[{job.user, gpus.type}] += hours * static_cast<double>(gpus.count);
    // Time on hold or behind a dependency is not the cluster's doing.
    if (job.started_at >= from)
      waits[job.partition].push_back(
          std::max<UnixTime>(job.started_at - std::max(job.eligible_at, job.submitted_at), 0));
    count_on_nodes(usage, job);
    count_memory(usage, job);
  }
  for (auto& [partition, times] : waits) {
    std::ranges::sort(times);
    const std::size_t count = times.size();
    usage.waits[partition] = {count, Seconds((times[(count - 1) / 2] + times[count / 2]) / 2),
                              Seconds(times[(count * 9 + 9) / 10 - 1]), Seconds(times.back())};
  }
  return usage;
}

Usage load_usage(SlurmSource& source, Seconds period, const Strings& users) {
  Cluster& cluster = source.cluster();
  Strings command{"accounting_since", std::to_string(period.count()),
                  users.empty() ? "--allusers" : "--user=" + join(users, ",")};
  append(command, slurm::accounted_job_format());
  const Reply reply = cluster.call(command);
  if (contains(reply.err, "accounting storage is disabled")) {
    throw Error(cluster.site().name + " has no accounting, so it keeps no record of jobs that have ended",
                "its administrator can add slurmdbd; 'slurm-bridge history' lists this machine's runs");
  }
  cluster.check("read the accounting", reply);
  auto jobs = slurm::parse_accounted_jobs(reply.part("jobs"));
  const auto& nodes = source.load({Topic::nodes}).nodes;
  const GpuTypes types(nodes);
  for (auto& job : jobs) types.fill_in(job.gpus, job.nodes);
  const bool has_gpus =
      std::ranges::any_of(nodes, [](const slurm::Node& node) { return !node.gpus().empty(); });
  if (has_gpus && !contains(reply.part("tracked"), "gres|gpu"))
    log::warn("GPU hours are missing: slurm.conf lacks AccountingStorageTRES=gres/gpu");
  const UnixTime now = slurm::number_or_zero(reply.part("now"));
  return summarize_usage(jobs, now - period.count(), now);
}

}  // namespace bridge::admin
