#pragma once

#include "bridge/ci/model/invocation.hpp"
#include "bridge/config/labels.hpp"

/// Turns a job's `runs-on` labels or agent tags into Slurm options. A tag is the label "KEY=VALUE".
namespace bridge::ci {

/// An error, with the lines to add, for each label that nothing maps or that the cluster cannot stand for.
Findings check_labels(const Job& job, const Invocation& invocation);
/// For a job whose labels have no errors.
Label place_job(const Job& job, const Invocation& invocation);

}  // namespace bridge::ci
