#pragma once

#include <unordered_map>

#include "bridge/staging/stage.hpp"

namespace bridge {

/// The digests of a work tree's files at its last staging, so that a file whose status is the same is not
/// read again. It may be lost or damaged at no cost but time.
class DigestCache {
public:
  /// An empty `folder` gives a cache that keeps nothing.
  explicit DigestCache(const fs::path& folder);

  std::string digest_of(const StageEntry& entry);
  /// Keeps those that were asked for.
  void save() const;

private:
  fs::path file_;
  std::string stored_;
  std::unordered_map<std::string_view, std::string_view> known_;
  std::string asked_;
};

}  // namespace bridge
