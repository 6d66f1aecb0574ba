#pragma once

#include "bridge/bench/cell_job.hpp"
#include "bridge/bench/checkout.hpp"
#include "bridge/job/run_request.hpp"

namespace bridge::bench {

struct BenchRequest {
  Suite suite;
  Checkout checkout;
  Config config;
  fs::path out;
  /// The name under which the history knows the cluster.
  std::string site_name;
  /// "KEY=VALUE" filters.
  Strings only;
  bool if_changed = false;
  bool rerun_failed = false;
  /// The commit to run in turn with the work tree; empty for none.
  std::string base_commit;
  /// Laid over the suite's.
  slurm::Options options;
  /// Its project and lease.
  RunRequest run;
};

/// By label, the jobs as they will be submitted, but for their stages.
std::map<std::string, JobSpec> jobs_for_cells(const BenchRequest& request, const std::vector<Cell>& cells,
                                              const Site& site);
/// "HOST" of "USER@HOST": every account on a cluster adds to the same series.
std::string without_user(const std::string& address);

}  // namespace bridge::bench
