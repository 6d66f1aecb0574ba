#pragma once

#include <deque>
#include <future>
#include <optional>

#include "support/files.hpp"

namespace bridge {

struct TarMember {
  enum class Kind : char { file = '0', link = '2', folder = '5' };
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

  /// A file's content follows by `write`, exactly `size` bytes of it.
  void begin(const TarMember& member);
  void write(std::string_view bytes);
  void finish();
  /// From 1 (quickest) to 9 (smallest), for what is written from now on.
  void set_level(int level) { level_ = level; }

private:
  void pad_block();
  void pass_on_member();

  Sink sink_;
  std::deque<std::future<std::string>> members_;
  std::string buffer_;
  std::uint64_t written_ = 0;
  int level_ = 1;
};

std::string gzip_member(std::string_view bytes, int level);
/// Nothing if `bytes` is not one whole gzip member of at most `limit` bytes.
std::optional<std::string> gunzip_member(std::string_view bytes, std::size_t limit);

}  // namespace bridge
