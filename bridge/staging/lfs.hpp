#pragma once

#include "bridge/staging/stage.hpp"

namespace bridge {

/// Gives each entry that is a Git LFS pointer the content that it stands for, as far as `mode` says. The
/// entries' paths start at `top`, whose repository or submodules have the content.
void fill_lfs_pointers(std::vector<StageEntry>& entries, const fs::path& top, LfsMode mode);

}  // namespace bridge
