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
  /// The options that name it, for a command that a message offers.
  Strings site_options;
  /// "KEY=VALUE" filters.
  Strings only;
  bool if_changed = false;
  bool rerun_failed = false;
  /// The commit that `--against` compares the work tree with; empty for none.
  std::string base_commit;
  /// Those of `--commits`, oldest first, to be measured in place of the work tree.
  Strings commits;
  /// These override the suite's options.
  slurm::Options options;
  /// Its project and lease.
  RunRequest run;
};

/// A build in an allocation of its own. Its outputs stay on the cluster, as an archive.
struct Build {
  /// Equal builds have the same name.
  std::string archive;
  std::string commit;
  JobSpec job;
};

/// A job, and the builds that it waits for. Only the stages are still missing.
struct CellJob {
  JobSpec job;
  std::vector<Build> builds;
};

/// What a job is made from.
struct Revision {
  std::string commit;
  /// See `uncommitted_changes`.
  std::string changes;
};

/// The job that measures a cell once.
CellJob job_for_cell(const BenchRequest& request, const Cell& cell, const Revision& revision,
                     const Site& site);
/// The job that runs two revisions of a cell alternately. `program` is the template that does it.
CellJob job_for_pair(const BenchRequest& request, const Cell& cell, const Revision& base,
                     const Revision& next, const std::string& program, const Site& site);
/// The job of each cell for the work tree, by the cell's label.
std::map<std::string, CellJob> jobs_for_cells(const BenchRequest& request, const std::vector<Cell>& cells,
                                              const std::string& changes, const Site& site);
/// The work tree, without the bridge's keys and results.
std::shared_ptr<const Stage> stage_work_tree(const BenchRequest& request, const Site& site);
/// The request for a run of the suite.
RunRequest run_request_for(const BenchRequest& request, const std::string& run_id);
/// "HOST" of "USER@HOST": every account on a cluster adds to the same series.
std::string without_user(const std::string& address);

}  // namespace bridge::bench
