#pragma once

#include "bridge/admin/node_fit.hpp"
#include "bridge/admin/slurm_source.hpp"
#include "schedulers/slurm/accounted_job.hpp"

namespace bridge::admin {

struct Cause {
  /// Stable, such as "gpus_busy".
  std::string code;
  std::string text;
  /// What can be done about it; may be empty.
  std::string advice;
};

struct WaitDiagnosis {
  /// The one that holds the job now comes first; the others would hold it next. Never empty.
  std::vector<Cause> causes;
  /// The nodes of its partitions, the nearest to running it first.
  std::vector<NodeFit> nodes;
};

/// Slurm's reason is often stale or vague, so the nodes and partitions decide where they can.
WaitDiagnosis diagnose_wait(const slurm::QueuedJob& job, const slurm::JobDetails& details,
                            const Snapshot& cluster);
/// `log_end` is the end of its log, where that can be read.
Cause diagnose_end(const slurm::AccountedJob& job, std::string_view log_end);

}  // namespace bridge::admin
