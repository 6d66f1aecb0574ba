#pragma once

#include "bridge/ci/model/pipeline.hpp"

namespace bridge::ci {

/// Makes `step` the step that checks out `checkout`. `place` holds the ref's name, the target folder, and
/// whether to clean that folder first.
void add_checkout(const Checkout& checkout, const std::vector<Expr>& place, Step& step, Job& job);
/// Finds what the runner's repository at `root` lacks for this checkout: the commit, history or submodules.
Findings check_checkout(const fs::path& root, const Checkout& checkout, const std::string& where);

}  // namespace bridge::ci
