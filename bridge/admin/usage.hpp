#pragma once

#include "bridge/admin/slurm_source.hpp"
#include "schedulers/slurm/accounted_job.hpp"

namespace bridge::admin {

struct Usage {
  struct Waits {
    std::size_t jobs = 0;
    Seconds median{0};
    Seconds ninetieth{0};
    Seconds longest{0};
  };
  struct NodeRecord {
    /// The jobs that have ended, not counting cancelled ones.
    std::size_t jobs = 0;
    std::size_t failed = 0;
    std::size_t node_failures = 0;
  };
  struct Memory {
    std::size_t jobs = 0;
    /// The most that any of them asked for, and used, on one node.
    std::uint64_t asked = 0;
    std::uint64_t peak = 0;
    /// The largest request with which a job ran out of memory. How much that job needs is unknown.
    std::uint64_t too_little = 0;

    /// The `--mem` that would have been enough, with a fifth to spare.
    std::string suggestion() const;
  };

  UnixTime from = 0;
  UnixTime to = 0;
  std::size_t jobs = 0;
  /// By user and GPU type.
  std::map<std::pair<std::string, std::string>, double> gpu_hours;
  /// By partition.
  std::map<std::string, Waits> waits;
  std::map<std::string, NodeRecord> nodes;
  /// By user and job name.
  std::map<std::pair<std::string, std::string>, Memory> memory;
};

/// Of every user that accounting shows, unless `users` names some. Throws where there is no accounting.
Usage load_usage(SlurmSource& source, Seconds period, const Strings& users);
Usage summarize_usage(const std::vector<slurm::AccountedJob>& jobs, UnixTime from, UnixTime to);

std::string usage_text(const Usage& usage);
std::string usage_json(const Usage& usage);

}  // namespace bridge::admin
