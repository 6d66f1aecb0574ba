#pragma once

#include "bridge/ci/model/invocation.hpp"
#include "bridge/config/labels.hpp"

/// Turns a job's `runs-on` labels or agent tags into Slurm options. A tag is the label "KEY=VALUE".
namespace bridge::ci {

/// Whether one of these is a word of the label, as "macos" is of "macOS-14" and of "os=macos13".
bool has_word(const std::string& label, const Strings& words);
/// Another than Linux.
bool names_another_system(const std::string& label);
/// An error, with the lines to add, for each label that nothing maps or that the cluster cannot stand for.
Findings check_labels(const Job& job, const Invocation& invocation);
/// For a job whose labels have no errors.
Label place_job(const Job& job, const Invocation& invocation);

}  // namespace bridge::ci
