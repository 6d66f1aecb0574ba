#pragma once

#include "support/environment.hpp"
#include "support/text.hpp"

namespace bridge::ci::buildkite {

/// What `buildkite-agent pipeline upload` does to a text: `$VAR`, `${VAR}`, `${VAR:-default}`,
/// `${VAR-default}`,
/// `${VAR?message}` and `${VAR:offset:length}` are replaced, and `$$` or `\$` is a dollar sign. Variables
/// that are `deferred` stay as they are written, for the job's shell.
std::string interpolate(std::string_view text, const Variables& variables, const Strings& deferred = {});

}  // namespace bridge::ci::buildkite
