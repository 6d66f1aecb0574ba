#pragma once

#include "bridge/remote/cluster.hpp"

namespace bridge::admin {

struct GarbageItem {
  /// "removed" or "failed"; for a run that stays, "live", "unfetched", "recent" or "newer".
  std::string fate;
  /// "run", "files", "secrets", "staging", "cache", "workspace", "image", "leftover" or "note".
  std::string kind;
  std::uint64_t bytes = 0;
  Seconds age{0};
  /// Within the root.
  std::string path;
};

struct GarbageRules {
  Seconds older_than;
  /// Also runs whose results nobody has fetched.
  bool force = false;
  bool dry_run = false;
};

std::vector<GarbageItem> collect_garbage(Cluster& cluster, const GarbageRules& rules);

}  // namespace bridge::admin
