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
  /// The cluster's name in the history of results.
  std::string site_name;
  /// "KEY=VALUE" filters.
  Strings only;
  bool if_changed = false;
  bool rerun_failed = false;
  /// The commit that `--against` compares the work tree with; empty for none.
  std::string base_commit;
  /// These override the suite's options.
  slurm::Options options;
  /// Its project and lease.
  RunRequest run;
};

/// The job of each cell, by the cell's label. Only the stages are still missing.
std::map<std::string, JobSpec> jobs_for_cells(const BenchRequest& request, const std::vector<Cell>& cells,
                                              const Site& site);
/// "HOST" of "USER@HOST": every account on a cluster adds to the same series.
std::string without_user(const std::string& address);

}  // namespace bridge::bench
