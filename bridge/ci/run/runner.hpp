#pragma once

#include "bridge/ci/compile/preview.hpp"
#include "bridge/ci/run/job_run.hpp"
#include "bridge/job/executor.hpp"

namespace bridge::ci {

struct RunSettings {
  fs::path artifacts;
  std::string project;
  std::optional<Seconds> lease;
  std::optional<Seconds> queue_timeout;
  /// Why there is no site, for a job that turns out to need one.
  std::optional<Error> no_site;
};

struct PipelineResult {
  std::string run_id;
  /// "success", "failure", "cancelled" or "blocked".
  std::string result;
  int exit_code = 0;
  std::vector<JobResult> jobs;
  Strings artifacts;
  Variables annotations;
};

/// Runs a pipeline whose preview has no errors. `logs` gets the jobs' output under their names.
PipelineResult run_pipeline(Unit pipeline, const Preview& preview, const Invocation& invocation,
                            const RunSettings& settings, Observer& logs);

}  // namespace bridge::ci
