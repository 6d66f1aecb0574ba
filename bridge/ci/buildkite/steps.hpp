#pragma once

#include "bridge/ci/invocation.hpp"
#include "bridge/ci/yaml.hpp"

namespace bridge::ci::buildkite {

Unit read_pipeline(const Yaml& file, const Invocation& invocation);

}  // namespace bridge::ci::buildkite
