#pragma once

#include "bridge/ci/model/invocation.hpp"
#include "bridge/ci/model/yaml.hpp"

namespace bridge::ci::github {

Unit read_workflow(const Yaml& file, const Invocation& invocation);

}  // namespace bridge::ci::github
