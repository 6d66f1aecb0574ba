#pragma once

#include "bridge/staging/stage.hpp"

namespace bridge {

/// What a pack on the cluster holds.
struct Manifest {
  struct Entry {
    std::string path;
    std::string digest;
    std::uint64_t size = 0;
  };
  std::string pack;
  std::vector<Entry> entries;

  std::string encode() const;
  /// Nothing if it is damaged or of another format: packs are only a cache.
  static std::optional<Manifest> decode(const std::string& pack, std::string_view bytes);
};

/// How to make a stage from packs that the cluster has, and a new one that is unpacked last.
struct PackPlan {
  struct Reuse {
    std::string pack;
    /// To remove right after it has been unpacked.
    Strings stale;
    /// Indexes of the stage's entries that it provides.
    std::vector<std::size_t> provided;
  };
  std::vector<Reuse> reused;
  /// Indexes of the stage's entries for the new pack.
  std::vector<std::size_t> missing;
};

/// `offered` is oldest first. A pack is reused while at least half of it is still current.
PackPlan plan_packs(const std::vector<StageEntry>& entries, const Strings& digests,
                    std::vector<Manifest> offered);

}  // namespace bridge
