#pragma once

#include "bridge/bench/history.hpp"
#include "bridge/bench/request.hpp"
#include "bridge/remote/cluster.hpp"

namespace bridge::bench {

struct BenchOutcome {
  /// Why nothing was measured; empty if something was.
  std::string skipped;
  std::string run_id;
  /// Whether the work tree differed from its commit.
  bool uncommitted = false;
  /// Reasons why a run that looks fine may not have measured what the user expects. Shown even under
  /// `--quiet`.
  Strings alerts;
  std::vector<CellResult> cells;
  results::Comparison comparison;
  Strings published;
  /// Errors from comparing or publishing. The results are stored all the same.
  std::vector<Error> errors;
};

/// Measures, stores the results, compares them and publishes them.
BenchOutcome run_suite(Cluster& cluster, const BenchRequest& request);

}  // namespace bridge::bench
