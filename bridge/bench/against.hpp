#pragma once

#include "bridge/bench/cell_job.hpp"
#include "bridge/bench/checkout.hpp"
#include "bridge/bench/history.hpp"
#include "bridge/results/compare/comparison.hpp"

namespace bridge::bench {

/// The work tree and another commit, side by side in one working folder.
class TwoTrees {
public:
  /// What `include` adds to the work tree, such as data sets, goes to both.
  TwoTrees(const Checkout& checkout, const std::string& base_commit, const Stage& work_tree,
           const Strings& include);

  const std::vector<std::shared_ptr<const Stage>>& stages() const { return stages_; }
  /// A warning if included files look like programs or libraries: they are the same build on both sides.
  Strings warnings() const;

private:
  TemporaryFolder base_files_;
  std::vector<std::shared_ptr<const Stage>> stages_;
  Strings shared_programs_;
};

/// The job that builds both commits and runs them alternately.
JobSpec alternating_job(const CellPlan& base, CellPlan next, const std::string& subfolder, int rounds);

/// Moves the rounds of the cells that succeeded to `base` and `new` in `folder`, and compares them pair by
/// pair. Results that cannot be read fail their cell.
results::Comparison compare_rounds(std::vector<CellResult>& cells, const fs::path& folder,
                                   const results::Rules& rules);

}  // namespace bridge::bench
