#pragma once

#include "bridge/sandbox/sandbox.hpp"

namespace bridge::sandbox {

inline constexpr int format_version = 1;

/// Who the daemons and jobs run as: the caller, unless that is root.
struct Account {
  unsigned uid;
  unsigned gid;

  static Account for_caller();
};

/// Equal for settings that give the same cluster.
std::string fingerprint(const Settings& settings);
/// Fills `folder` with keys, configuration and start-up scripts, on ports that are free now. Only `cluster/`
/// and `home/` belong to the account: a job must not be able to change what root reads or runs.
void write_files(const fs::path& folder, const Settings& settings);

}  // namespace bridge::sandbox
