#pragma once

#include "support/files.hpp"

namespace bridge {

/// A lock between processes of this machine. It ends with its process, so a crash leaves none behind.
class FileLock {
public:
  explicit FileLock(const fs::path& file);

  /// False if another process holds it.
  bool try_acquire();
  void acquire();

private:
  fs::path path_;
  Descriptor file_;
};

}  // namespace bridge
