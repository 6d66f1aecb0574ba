#pragma once

#include "bridge/staging/stage.hpp"

namespace bridge::ci {

/// Unpacks a bundle, the tar file in which a job sends an artifact, below `top / name`. Each file appears
/// whole or not at all, and none outside that folder. Throws `BadRequest` for a damaged bundle.
void unpack_bundle(const fs::path& bundle, const fs::path& top, const std::string& name);
/// Writes the files that a stage has below `folder` as a tar file, with paths from there.
void pack_bundle(const Stage& stage, const std::string& folder, const fs::path& bundle);

}  // namespace bridge::ci
