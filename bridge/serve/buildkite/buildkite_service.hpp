#pragma once

#include "bridge/serve/service.hpp"

namespace bridge::serve {

/// A stack, in the words of Buildkite's Stacks API. It reserves no job: one stays scheduled until its agent
/// acquires it, so that it is not lost with `serve`, and another agent may still take it.
std::unique_ptr<Service> make_buildkite_service(const BuildkiteSettings& settings, const Config& config);

}  // namespace bridge::serve
