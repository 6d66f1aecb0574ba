#pragma once

#include "bridge/run/past_job.hpp"

namespace bridge {

/// A shell, or a command, in a job's folder and environment.
struct Visit {
  /// Empty for a shell.
  Strings command;
  Variables secrets;
  /// Laid over the job's, for a new allocation.
  slurm::Options options;
  /// The terminal's type; empty if there is none.
  std::string terminal;
};

/// Within the job's allocation while it runs, else in a new one, which is freed afterwards. Gives the exit
/// code.
int visit_job(Cluster& cluster, const PastJob& job, const Visit& visit);

}  // namespace bridge
