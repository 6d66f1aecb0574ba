#include "bridge/ci/run/board.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>

#include "bridge/run/download.hpp"
#include "support/handle.hpp"
#include "support/log.hpp"

namespace bridge::ci {
namespace {

constexpr std::uint64_t largest_request = 64 << 20;

bool is_request_id(const std::string& id) {
  return !id.empty() && id.size() < 100 && id.find_first_not_of("0123456789-") == std::string::npos;
}

}  // namespace

void unpack_bundle(const fs::path& bundle, const fs::path& top, const std::string& name) {
  const Handle<archive, archive_read_free> reader(archive_read_new());
  const auto damaged = [&] { return Error("the artifact " + name + " is damaged"); };
  archive_read_support_format_tar(reader.get());
  if (archive_read_open_filename(reader.get(), bundle.c_str(), 1 << 16) != ARCHIVE_OK) throw damaged();
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    const char* path = status < ARCHIVE_WARN ? nullptr : archive_entry_pathname(entry);
    if (path == nullptr || archive_entry_filetype(entry) != AE_IFREG || !stays_inside(path)) throw damaged();
    // A repository among the artifacts could run its hooks on the runner. Later jobs still get it.
    if (contains(to_lower("/" + std::string(path) + "/"), "/.git/")) continue;
    const std::string inside = name + "/" + path;
    check_fetch_target(top, inside);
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

void Board::set_meta_data(const std::string& key, const std::string& value) {
  records_ += join({"meta-data", key, "", value, ""}, std::string(1, '\0'));
}

void Board::take_bundle(Executor& executor, const std::string& job, const std::string& id,
                        const Strings& record) {
  const std::string& name = record[1];
  if (name.empty() || name == "." || name == ".." || contains(name, "/"))
    throw Error("'" + name + "' cannot be an artifact's name");
  // A job that is retried after a fault of the cluster uploads its own artifact again.
  if (record[0] == "new-artifact" && owners_.contains(name) && owners_[name] != record[2])
    throw Error("there is an artifact called " + name +
                " already; give each its own name, or set overwrite: true");
  const fs::path bundle = bundles_.path() / (id + ".tar");
  executor.get(job, bundle.filename(), bundle);
  unpack_bundle(bundle, artifacts_, name);
  owners_[name] = record[2];
  if (!contains_item(artifact_names_, name)) artifact_names_.push_back(name);
}

void Board::post(Executor& executor, const std::string& job, const std::string& id,
                 const std::string& records) {
  const Strings first = split(records, '\0', 5);
  if (first.size() < 5 || !records.ends_with('\0') || std::ranges::count(records, '\0') % 4 != 0)
    throw Error("the record is damaged");
  if (first[0].ends_with("annotation")) {
    std::string& text = annotations_[first[1]];
    text = log::mask((first[0] == "annotation" ? "" : text) + first[3]);
    if (text.empty()) annotations_.erase(first[1]);
    return;
  }
  if (first[0] == "files" || first[0].ends_with("artifact")) take_bundle(executor, job, id, first);
  records_ += records;
}

void Board::serve(Executor& executor, const std::string& job, const std::string& line,
                  const Evaluator& evaluate) {
  const auto [kind, id] = split_once(line, ' ');
  if (!is_request_id(id)) return log::warn("{} has sent a request that cannot be read", job);
  const fs::path file = bundles_.path() / "message";
  std::string answer = "+";
  try {
    if (kind != "board") executor.get(job, id + ".request", file);
    const std::string request = kind == "board" ? "" : read_file(file, largest_request);
    if (kind == "board") {
      answer += records_;
    } else if (kind == "ask") {
      answer += evaluate(request);
    } else if (kind == "post") {
      post(executor, job, id, request);
    } else if (kind == "fetch" && is_request_id(request)) {
      executor.put(job, request + ".tar", bundles_.path() / (request + ".tar"));
    } else {
      throw Error("the bridge has no answer to '" + line + "'");
    }
  } catch (const LinkError&) {
    throw;
  } catch (const std::runtime_error& error) {
    answer = "-" + log::mask(error.what());
  }
  write_file(file, answer, 0600);
  executor.put(job, id + ".answer", file);
}

}  // namespace bridge::ci
