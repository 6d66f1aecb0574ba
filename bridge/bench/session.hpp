#pragma once

#include "bridge/bench/cell_job.hpp"
#include "bridge/bench/checkout.hpp"
#include "bridge/bench/history.hpp"
#include "bridge/run/cluster.hpp"
#include "bridge/run/run_request.hpp"

namespace bridge::bench {

struct BenchRequest {
  Suite suite;
  Checkout checkout;
  Config config;
  fs::path out;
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

struct BenchOutcome {
  /// Why nothing was measured; empty if something was.
  std::string skipped;
  std::string run_id;
  std::vector<CellResult> cells;
  results::Comparison comparison;
  Strings published;
  /// Of comparing or publishing. The results are safe all the same.
  std::vector<Error> errors;
};

/// By label, the jobs as they will be submitted, but for their stages.
std::map<std::string, JobSpec> jobs_for_cells(const BenchRequest& request, const std::vector<Cell>& cells,
                                              const Site& site);
/// Measures, files, compares and publishes.
BenchOutcome run_suite(Cluster& cluster, const BenchRequest& request);

}  // namespace bridge::bench
