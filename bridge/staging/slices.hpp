#pragma once

#include "bridge/staging/stage.hpp"

namespace bridge {

/// A stage whose git packs are cut into slices. Each commit makes a new pack, which holds mostly the bytes of
/// the last one. The cuts follow the content, so most slices stay the same and need not be sent again.
class SlicedStage {
public:
  struct File {
    const StageEntry* entry;
    std::string digest;
    /// Paths in `slices()`, in order.
    Strings slices;
  };

  static bool is_worth_it(const Stage& stage);
  explicit SlicedStage(const Stage& stage);

  /// The entries that stay whole.
  const Stage& rest() const { return *rest_; }
  const Stage& slices() const { return *slices_; }
  const std::vector<File>& files() const { return files_; }
  /// For `join_slices` in templates/job/folder.sh. `packs` hold the slices.
  std::string recipe(const Strings& packs) const;

private:
  void slice(const StageEntry& entry);

  TemporaryFolder folder_;
  std::vector<File> files_;
  std::shared_ptr<const Stage> rest_;
  std::shared_ptr<const Stage> slices_;
};

}  // namespace bridge
