#pragma once

#include "bridge/ci/github/steps.hpp"

namespace bridge::ci::github {

/// Adds the steps for a `uses`. `step` has the settings that any step can have.
void add_action(const Yaml& yaml, const StepScope& scope, const Reader& reader, Step step, JobDraft& draft);

}  // namespace bridge::ci::github
