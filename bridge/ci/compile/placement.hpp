#pragma once

#include "bridge/ci/model/invocation.hpp"

namespace bridge::ci {

/// Consecutive steps of a job that run in one Slurm job.
struct Allocation {
  std::size_t first_step = 0;
  std::size_t end_step = 0;
  /// An index of `Job::own_allocations`; nothing where the labels' options are all there is.
  std::optional<std::size_t> own;
};

/// Steps that only move files take no allocation of their own, but join their neighbour's.
std::vector<Allocation> split_into_allocations(const Job& job);

/// Merges the options of the site, the labels and the step, and the job's time limit. `job_values` are those
/// from the earlier allocations.
slurm::Options allocation_options(const Job& job, const Allocation& allocation, const Label& placement,
                                  const Site& site, const Variables& job_values);
/// `job_values` with these variables set.
Variables with_env(Variables job_values, const EnvLayers& layers);

}  // namespace bridge::ci
