#include "bridge/ci/run/bundle.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <array>
#include "bridge/ci/run/bad_request.hpp"
#include "bridge/remote/download.hpp"
#include "support/handle.hpp"

namespace bridge::ci {

void unpack_bundle(const fs::path& bundle, const fs::path& top, const std::string& name) {
  const Handle<archive, archive_read_free> reader(archive_read_new());
  const auto damaged = [&] { return BadRequest("the artifact " + name + " is damaged"); };
  archive_read_support_format_tar(reader.get());
  if (archive_read_open_filename(reader.get(), bundle.c_str(), 1 << 16) != ARCHIVE_OK) throw damaged();
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    const char* path = status < ARCHIVE_WARN ? nullptr : archive_entry_pathname(entry);
    if (path == nullptr || archive_entry_filetype(entry) != AE_IFREG || !stays_inside(path)) throw damaged();
    // A repository among the artifacts could run its hooks on the runner. Later jobs still get it.
    if (contains(to_lower("/" + std::string(path) + "/"), "/.git/")) continue;
    const std::string inside = name + "/" + path;
    on_behalf_of_job([&] { check_fetch_target(top, inside); });
    create_folders((top / inside).parent_path());
    PendingFile file(top / inside, (archive_entry_perm(entry) & 0100) != 0 ? 0777 : 0666);
    std::array<char, 1 << 16> buffer;
    for (la_ssize_t size = 0; (size = archive_read_data(reader.get(), buffer.data(), buffer.size())) != 0;) {
      if (size < 0) throw damaged();
      file.write({buffer.data(), static_cast<std::size_t>(size)});
    }
    file.commit();
  }
}

void pack_bundle(const Stage& stage, const std::string& folder, const fs::path& bundle) {
  const Handle<archive, archive_write_free> writer(archive_write_new());
  const auto check = [&](bool has_worked) {
    if (!has_worked) throw system_error("cannot write " + bundle.string());
  };
  archive_write_set_format_gnutar(writer.get());
  check(archive_write_open_filename(writer.get(), bundle.c_str()) == ARCHIVE_OK);
  for (const auto& file : stage.entries()) {
    const bool is_plain = file.kind == StageEntry::Kind::file;
    const bool is_link = file.kind == StageEntry::Kind::link;
    const Handle<archive_entry, archive_entry_free> entry(archive_entry_new());
    archive_entry_set_pathname(entry.get(), ("./" + file.path.substr(folder.size() + 1)).c_str());
    archive_entry_set_filetype(entry.get(), is_plain ? AE_IFREG : is_link ? AE_IFLNK : AE_IFDIR);
    archive_entry_set_perm(entry.get(), is_plain ? file.mode : 0755);
    if (is_plain) archive_entry_set_size(entry.get(), static_cast<la_int64_t>(fs::file_size(file.source)));
    if (is_link) archive_entry_set_symlink(entry.get(), fs::read_symlink(file.source).c_str());
    check(archive_write_header(writer.get(), entry.get()) >= ARCHIVE_WARN);
    if (!is_plain) continue;
    stream_file(file.source, [&](std::string_view piece) {
      check(archive_write_data(writer.get(), piece.data(), piece.size()) >= 0);
    });
  }
  check(archive_write_close(writer.get()) == ARCHIVE_OK);
}

}  // namespace bridge::ci
