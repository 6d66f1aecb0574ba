#pragma once

#include "bridge/ci/github/steps.hpp"

namespace bridge::ci::github {

/// Gives `step` its function and arguments, if `yaml` uses an action that is built in.
bool read_builtin_action(const Yaml& yaml, const Reader& reader, Step& step, JobDraft& draft);

}  // namespace bridge::ci::github
