#pragma once

#include "schedulers/slurm/options.hpp"

namespace bridge {

/// `--retry-memory`: how a job that has run out of memory is submitted again.
struct MoreMemory {
  /// 0 for never.
  double factor = 0;
  /// With 0, the request grows at most three times.
  std::uint64_t limit_mebibytes = 0;

  static double parse_factor(std::string_view text);
  /// Throws unless `options` have a request to start from.
  void check(const slurm::Options& options) const;
  /// `options` with their request grown so many times; nothing if the time before has reached the limit.
  std::optional<slurm::Options> grown(slurm::Options options, int times) const;
};

}  // namespace bridge
