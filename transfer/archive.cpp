#include "transfer/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <utility>

#include "support/error.hpp"
#include "support/handle.hpp"
#include "transfer/gzip.hpp"

namespace bridge {
namespace {

constexpr std::size_t gzip_member_size = 1 << 20;
constexpr std::size_t members_in_the_making = 4;

unsigned file_type_of(TarMember::Kind kind) {
  return kind == TarMember::Kind::file ? AE_IFREG : kind == TarMember::Kind::link ? AE_IFLNK : AE_IFDIR;
}

}  // namespace

ArchiveWriter::ArchiveWriter(Sink sink)
    : sink_(std::move(sink)), tar_(archive_write_new(), archive_write_free) {
  if (!tar_) throw std::bad_alloc();
  // GNU's format takes names of any length and encoding, and files of any size.
  check(archive_write_set_format_gnutar(tar_.get()));
  check(archive_write_set_bytes_per_block(tar_.get(), 0));
  // This only collects: the sink may throw, and an exception must not pass through C code.
  const auto collect = [](::archive*, void* writer, const void* bytes,
                          std::size_t size) noexcept -> la_ssize_t {
    auto& self = *static_cast<ArchiveWriter*>(writer);
    if (self.is_abandoned_) return -1;
    self.buffer_.append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  };
  check(archive_write_open(tar_.get(), this, nullptr, collect, nullptr));
}

ArchiveWriter::~ArchiveWriter() {
  // libarchive would fill an unfinished file with zeros, however large it is.
  is_abandoned_ = true;
}

void ArchiveWriter::begin(const TarMember& member) {
  const Handle<archive_entry, archive_entry_free> entry(archive_entry_new());
  if (!entry) throw std::bad_alloc();
  archive_entry_copy_pathname(entry.get(), member.path.c_str());
  archive_entry_set_mode(entry.get(), file_type_of(member.kind) | (member.mode & 0777));
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(member.size));
  // GNU tar warns about a time of 0.
  archive_entry_set_mtime(entry.get(), 1, 0);
  if (member.kind == TarMember::Kind::link)
    archive_entry_copy_symlink(entry.get(), member.link_target.c_str());
  check(archive_write_header(tar_.get(), entry.get()));
  compress_if_full();
}

void ArchiveWriter::write(std::string_view bytes) {
  check(archive_write_data(tar_.get(), bytes.data(), bytes.size()));
  compress_if_full();
}

void ArchiveWriter::check(std::int64_t status) const {
  if (status >= ARCHIVE_OK) return;
  const char* reason = archive_error_string(tar_.get());
  throw Error(std::string("cannot pack the files: ") +
              (reason != nullptr ? reason : "libarchive gave no reason"));
}

void ArchiveWriter::compress_if_full() {
  if (buffer_.size() < gzip_member_size) return;
  // Passed as a copy: where no thread is to be had, libstdc++ would run a function that it has moved from.
  const auto compress = [plain = std::make_shared<std::string>(std::exchange(buffer_, {})), level = level_] {
    return gzip_member(*plain, level);
  };
  members_.push_back(std::async(compress));
  const auto is_ready = [](const auto& member) {
    return member.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  if (members_.size() > members_in_the_making || is_ready(members_.front())) pass_on_member();
}

void ArchiveWriter::finish() {
  check(archive_write_close(tar_.get()));
  while (!members_.empty()) pass_on_member();
  if (!buffer_.empty()) sink_(gzip_member(buffer_, level_));
}

void ArchiveWriter::pass_on_member() {
  const std::string packed = members_.front().get();
  members_.pop_front();
  sink_(packed);
}

}  // namespace bridge
