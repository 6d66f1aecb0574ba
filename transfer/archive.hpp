#pragma once

#include <deque>
#include <future>
#include <memory>
#include <optional>

#include "support/files.hpp"

struct archive;

namespace bridge {

struct TarMember {
  enum class Kind { file, link, folder };
  std::string path;
  Kind kind = Kind::file;
  unsigned mode = 0644;
  std::uint64_t size = 0;
  std::string link_target;
};

/// Writes a .tar.gz as a series of gzip members. A few are compressed in the background, while the sink is
/// busy.
class ArchiveWriter {
public:
  explicit ArchiveWriter(Sink sink);
  ArchiveWriter(const ArchiveWriter&) = delete;
  ~ArchiveWriter();

  /// A file's content follows by `write`, exactly `size` bytes of it.
  void begin(const TarMember& member);
  void write(std::string_view bytes);
  void finish();
  /// From 1 (quickest) to 9 (smallest), for what is written from now on.
  void set_level(int level) { level_ = level; }

private:
  void check(std::int64_t status) const;
  void compress_if_full();
  void pass_on_member();

  Sink sink_;
  std::deque<std::future<std::string>> members_;
  /// Bytes of the tar that are not yet compressed.
  std::string buffer_;
  int level_ = 1;
  bool is_abandoned_ = false;
  std::unique_ptr<::archive, int (*)(::archive*)> tar_;
};

}  // namespace bridge
