#pragma once

#include "support/files.hpp"
#include "support/text.hpp"

namespace bridge {

/// The small text file that Git LFS commits in place of a large one.
struct LfsPointer {
  std::string text;
  /// The SHA-256 of the content.
  std::string id;
  std::uint64_t size = 0;
};

/// Nothing if `text` is not a pointer.
std::optional<LfsPointer> parse_lfs_pointer(std::string text);

/// The folder in which a repository keeps the Git LFS content that it has fetched.
class LfsStore {
public:
  explicit LfsStore(const fs::path& repository);

  std::optional<fs::path> find(const LfsPointer& pointer) const;
  /// Downloads into the store, with the runner's own settings and credentials. Returns git-lfs's messages.
  std::string download(const LfsPointer& pointer) const;

private:
  fs::path repository_;
  fs::path objects_;
};

}  // namespace bridge
