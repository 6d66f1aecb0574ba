#pragma once

#include "bridge/staging/stage.hpp"

namespace bridge {

/// What a workspace must hold, in the format that templates/job/workspace_sync.sh reads.
class WorkspaceList {
public:
  /// Throws for a path that the format cannot hold.
  void add(const StageEntry& entry, std::string_view digest, std::string_view pack);
  /// Compressed. Each file's folders are listed too.
  std::string encode() const;

private:
  std::string lines_;
  std::string last_folder_;
};

}  // namespace bridge
