#pragma once

#include "bridge/results/decisions.hpp"
#include "support/files.hpp"

namespace bridge::results {

/// Copies files into a history: all of them, or none if one cannot be read or placed. `request` may name
/// their commit and their cell. Git in the current folder gives the commits' order; without it, the files'
/// times do.
Decision import_results(const fs::path& folder, const Strings& files, const Decision& request);

}  // namespace bridge::results
