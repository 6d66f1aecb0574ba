#pragma once

#include "bridge/ci/github/reader.hpp"
#include "bridge/ci/model/invocation.hpp"

namespace bridge::ci::github {

/// One job of a matrix. `reader` has github, inputs, vars, needs, strategy and matrix.
Job read_job(const Yaml& workflow, const std::string& id, const Reader& reader, const Expr& secrets,
             const Invocation& invocation, Findings& findings);

}  // namespace bridge::ci::github
