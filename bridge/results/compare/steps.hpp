#pragma once

#include "bridge/results/compare/statistics.hpp"

namespace bridge::results {

/// A lasting change of level in a series of runs.
struct Step {
  /// The first run at the new level.
  std::size_t at;
  double before;
  double after;
};

/// The steps of more than `threshold` that noise cannot explain, oldest first.
std::vector<Step> find_steps(Values runs, double threshold);

}  // namespace bridge::results
