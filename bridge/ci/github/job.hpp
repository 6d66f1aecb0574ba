#pragma once

#include "bridge/ci/github/reader.hpp"
#include "bridge/ci/github/uses.hpp"

namespace bridge::ci::github {

/// One job of a matrix. `reader` has github, inputs, vars, needs, strategy and matrix. See `JobDraft` for
/// `origin` and `fetches`.
Job read_job(const Yaml& workflow, const std::string& id, const Reader& reader, const Expr& secrets,
             const Invocation& invocation, const Origin& origin, bool fetches, Findings& findings);

}  // namespace bridge::ci::github
