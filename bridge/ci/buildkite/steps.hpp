#pragma once

#include "bridge/ci/model/invocation.hpp"
#include "bridge/ci/model/yaml.hpp"

namespace bridge::ci::buildkite {

Unit read_pipeline(const Yaml& file, const Invocation& invocation);

}  // namespace bridge::ci::buildkite
