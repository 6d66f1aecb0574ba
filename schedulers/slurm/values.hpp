#pragma once

#include "support/text.hpp"

namespace bridge::slurm {

/// Splits at the commas and spaces that no bracket encloses.
Strings split_outside_brackets(std::string_view text);

/// Memory as Slurm counts it: whole mebibytes. Fractions round up, since sbatch refuses them.
class MemorySize {
public:
  /// "16G", "1.5G", "16GB", "16GiB", "512" (mebibytes), "0" (all of a node's).
  static MemorySize parse(std::string_view text);
  std::uint64_t mebibytes() const { return mebibytes_; }
  std::string to_sbatch() const;

private:
  explicit MemorySize(std::uint64_t mebibytes) : mebibytes_(mebibytes) {}
  std::uint64_t mebibytes_;
};

class TimeLimit {
public:
  /// "M", "M:S", "H:M:S", "D-H", "D-H:M", "D-H:M:S" or "UNLIMITED".
  static TimeLimit parse(std::string_view text);
  /// Nothing for no limit.
  std::optional<std::int64_t> seconds() const { return seconds_; }
  std::string to_sbatch() const;

private:
  explicit TimeLimit(std::optional<std::int64_t> seconds) : seconds_(seconds) {}
  std::optional<std::int64_t> seconds_;
};

/// One generic resource: "gpu:a100:2".
struct Gres {
  std::string name;
  std::string type;
  std::uint64_t count = 1;
};
/// A request or a node's stock, in the spelling of any release: "gres/gpu:a100=2", "gpu:a100:2(S:0-1),npu".
std::vector<Gres> parse_gres(std::string_view text);

/// "gpu[05-06,09],cpu1" as its names, each once.
Strings expand_hostlist(std::string_view text);

struct ArraySpec {
  std::vector<int> tasks;
  /// How many may run at once; 0 for no limit.
  int throttle = 0;
  /// `SLURM_ARRAY_TASK_STEP`, which Slurm takes from the first colon.
  int step = 1;

  /// "0-9", "1,3,8-20:4%2".
  static ArraySpec parse(std::string_view text);
  std::string to_sbatch() const;
};

}  // namespace bridge::slurm
