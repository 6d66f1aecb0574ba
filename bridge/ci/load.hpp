#pragma once

#include "bridge/ci/model/invocation.hpp"

namespace bridge::ci {

/// Reads a workflow or a Buildkite pipeline, and keeps the jobs that were asked for.
Unit load_pipeline(const Invocation& invocation);

}  // namespace bridge::ci
