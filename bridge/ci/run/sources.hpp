#pragma once

#include "bridge/ci/model/pipeline.hpp"
#include "bridge/staging/stage.hpp"

namespace bridge::ci {

/// What jobs find in their folders: checkouts under `sources/`, actions under `actions/`, and the event. Each
/// is made once.
class Sources {
public:
  /// Neither the keys nor untracked files below `artifacts` are sent.
  Sources(fs::path root, const fs::path& artifacts, std::vector<fs::path> keys);

  std::vector<std::shared_ptr<const Stage>> stages_for(const Job& job);
  std::shared_ptr<const Stage> stage_for(const Checkout& checkout);

private:
  std::shared_ptr<const Stage> make_stage(const ActionFiles& action) const;
  bool is_result(const StageEntry& entry) const;
  std::shared_ptr<const Stage> make_stage(const Checkout& checkout);

  fs::path root_;
  std::string artifacts_;
  std::vector<fs::path> keys_;
  TemporaryFolder scratch_;
  std::map<std::string, std::shared_ptr<const Stage>> stages_;
};

}  // namespace bridge::ci
