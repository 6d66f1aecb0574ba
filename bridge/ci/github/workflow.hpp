#pragma once

#include "bridge/ci/invocation.hpp"
#include "bridge/ci/yaml.hpp"

namespace bridge::ci::github {

Unit read_workflow(const Yaml& file, const Invocation& invocation);

}  // namespace bridge::ci::github
