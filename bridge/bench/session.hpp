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
  /// Why a start that looks well may not have measured what the user thinks. Shown also under `--quiet`.
  Strings alerts;
  std::vector<CellResult> cells;
  results::Comparison comparison;
  Strings published;
  /// Of comparing or publishing. The results are safe all the same.
  std::vector<Error> errors;
};

/// Measures, files, compares and publishes.
BenchOutcome run_suite(Cluster& cluster, const BenchRequest& request);

}  // namespace bridge::bench
