#pragma once

#include "bridge/ci/model/invocation.hpp"

/// Turns a job's `runs-on` labels or agent tags into Slurm options. A tag is the label "KEY=VALUE".
namespace bridge::ci {

/// Whether a label says itself what it asks for: "slurm:OPTION=VALUE", "slurm_OPTION=VALUE" or
/// "modules=NAMES".
bool is_direct_label(const std::string& name);
/// An error, with the lines to add, for each label that nothing maps or that the cluster cannot stand for.
Findings check_labels(const Job& job, const Invocation& invocation);
/// For a job whose labels have no errors.
Label place_job(const Job& job, const Invocation& invocation);
/// The modules that the job's tags name.
Strings modules_of(const Job& job, const Config& config);

}  // namespace bridge::ci
