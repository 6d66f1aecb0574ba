#pragma once

#include "bridge/ci/github/steps.hpp"

namespace bridge::ci::github {

/// Gives `step` its function and arguments for actions/checkout.
void read_checkout(const Yaml& yaml, const Reader& reader, Step& step, JobDraft& draft);

}  // namespace bridge::ci::github
