#pragma once

#include "bridge/ci/github/reader.hpp"
#include "bridge/ci/github/uses.hpp"

namespace bridge::ci::github {

struct RunDefaults {
  Yaml shell;
  Yaml folder;
};

/// A folder of the workspace that a step has checked a repository out to.
struct CheckedOut {
  std::string path;
  /// Nothing if its files are not on the runner.
  std::optional<Origin> origin;
};

/// The job that is being read.
struct JobDraft {
  const Invocation& invocation;
  Job& job;
  Findings& findings;
  /// Where its workflow comes from.
  Origin origin;
  /// False if nothing needs to be fetched for it, because this run skips it.
  bool fetches = true;
  /// They run before all others.
  std::vector<Step> pre_steps = {};
  /// They run after all others, the last first.
  std::vector<Step> post_steps = {};
  std::vector<CheckedOut> checked_out = {};
};

/// Where a list of steps stands: in the job itself, or in a composite action.
struct StepScope {
  Reader reader;
  /// Null inside a composite action.
  const RunDefaults* defaults = nullptr;
  /// The initial settings of each step. Its id is the prefix of their ids.
  Step model;
  /// The actions that are being read, outermost first.
  Strings actions;
  /// What `$/` stands for.
  Origin origin;
};

/// `success()`, `failure()` and `cancelled()` for steps whose failures set the job value `status`.
Scope step_statuses(const std::string& status);
/// Adds a list of steps to the job, and returns the `steps` context after them.
Expr add_steps(const Yaml& steps, const StepScope& scope, JobDraft& draft);
/// Adds the steps to the job, with composite actions written out. Returns the `steps` context after them.
Expr read_steps(const Yaml& steps, const Reader& reader, const RunDefaults& defaults, JobDraft draft);

}  // namespace bridge::ci::github
