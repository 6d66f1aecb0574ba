#pragma once

#include "bridge/staging/stage.hpp"

namespace bridge {

bool has_lfs_pointers(const std::vector<StageEntry>& entries);

/// Replaces Git LFS pointers with their content, as far as `mode` says. The entries' paths are relative to
/// `top`, and the content comes from the repository there or from its submodules.
void fill_lfs_pointers(std::vector<StageEntry>& entries, const fs::path& top, LfsMode mode);

}  // namespace bridge
