#pragma once

#include "bridge/ci/buildkite/build.hpp"

namespace bridge::ci::buildkite {

/// Empty for a step that has none.
std::string key_of(const Yaml& step, const Build& build);
/// The jobs of a command step: one, or those of its `matrix` and `parallelism`. `key` names their files.
void expand_command_step(const Yaml& step, const std::string& name, const std::string& key,
                         const Build& build, Expansion& expansion);

}  // namespace bridge::ci::buildkite
