#pragma once

#include "bridge/ci/github/reader.hpp"
#include "bridge/ci/model/invocation.hpp"

namespace bridge::ci::github {

struct RunDefaults {
  Yaml shell;
  Yaml folder;
};

/// The job that is being read.
struct JobDraft {
  const Invocation& invocation;
  Job& job;
  Findings& findings;
  /// They run after all others, the last first.
  std::vector<Step> post_steps = {};
};

/// Adds the steps to the job, with composite actions written out. Returns the `steps` context after them.
Expr read_steps(const Yaml& steps, const Reader& reader, const RunDefaults& defaults, JobDraft draft);

}  // namespace bridge::ci::github
