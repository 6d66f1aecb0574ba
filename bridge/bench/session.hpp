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
  Strings cautions;
  /// The texts of the alerts that this start has printed.
  Strings alerts;
  std::vector<CellResult> cells;
  results::Comparison comparison;
  Strings published;
  /// Errors from comparing, alerting or publishing. The results are stored all the same.
  std::vector<Error> errors;

  /// Takes in the outcome of the same suite on another site.
  void add(BenchOutcome other);
};

/// Measures, stores the results, publishes them, examines what looks worse, and alerts. `print_alert` is the
/// way that cron mails.
BenchOutcome run_suite(Cluster& cluster, const BenchRequest& request,
                       const std::function<void(const std::string&)>& print_alert);

}  // namespace bridge::bench
