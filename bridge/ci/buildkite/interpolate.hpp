#pragma once

#include "support/environment.hpp"
#include "support/text.hpp"

namespace bridge::ci::buildkite {

/// Interpolates variables as `buildkite-agent pipeline upload` does. It replaces `$VAR`, `${VAR}`,
/// `${VAR:-default}`, `${VAR-default}`, `${VAR?message}` and `${VAR:offset:length}`, and turns `$$` and `\$`
/// into a dollar sign. The variables in `deferred` are left for the job's shell.
std::string interpolate(std::string_view text, const Variables& variables, const Strings& deferred = {});

}  // namespace bridge::ci::buildkite
