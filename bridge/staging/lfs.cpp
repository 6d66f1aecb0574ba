#include "bridge/staging/lfs.hpp"

#include <map>

#include "bridge/git/git.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/process.hpp"

namespace bridge {
namespace {

/// Only files of these sizes are read to see whether they are pointers.
constexpr std::uint64_t smallest_lfs_pointer = 120;
constexpr std::uint64_t largest_lfs_pointer = 400;

struct LfsPointer {
  std::string text;
  std::string id;
  std::uint64_t size = 0;
};

std::optional<LfsPointer> read_lfs_pointer(const StageEntry& entry) {
  if (entry.kind != StageEntry::Kind::file || entry.size < smallest_lfs_pointer ||
      entry.size > largest_lfs_pointer)
    return std::nullopt;
  LfsPointer pointer;
  read_stage_entry(entry, [&](std::string_view piece) { pointer.text += piece; });
  if (!pointer.text.starts_with("version https://git-lfs.github.com/spec/")) return std::nullopt;
  for (const auto& line : split_lines(pointer.text)) {
    const auto [key, value] = split_once(line, ' ');
    if (key == "oid") pointer.id = split_once(value, ':').second;
    if (key == "size") pointer.size = parse_integer(value).value_or(0);
  }
  const bool is_digest =
      pointer.id.size() == 64 && pointer.id.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_digest ? std::optional(pointer) : std::nullopt;
}

/// Where a repository keeps the content that it has fetched.
class LfsStore {
public:
  explicit LfsStore(const fs::path& repository)
      : repository_(repository),
        objects_(repository / try_git(repository, {"rev-parse", "--git-common-dir"}).value_or(".git") /
                 try_git(repository, {"config", "--get", "lfs.storage"}).value_or("lfs") / "objects") {}

  std::optional<fs::path> find(const LfsPointer& pointer) const {
    const fs::path file = objects_ / pointer.id.substr(0, 2) / pointer.id.substr(2, 2) / pointer.id;
    std::error_code missing;
    return fs::file_size(file, missing) == pointer.size ? std::optional(file) : std::nullopt;
  }

  /// Downloads with the runner's own settings and credentials. Returns what git-lfs has said.
  std::string download(const LfsPointer& pointer) const {
    const std::string smudge =
        "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_LFS_SKIP_SMUDGE; git lfs smudge >/dev/null";
    return run_process({"sh", "-c", smudge}, {.folder = repository_}, pointer.text).err;
  }

private:
  fs::path repository_;
  fs::path objects_;
};

}  // namespace

void fill_lfs_pointers(std::vector<StageEntry>& entries, const fs::path& top, LfsMode mode) {
  if (mode == LfsMode::as_it_is) return;
  std::map<fs::path, LfsStore> stores;
  Strings missing;
  for (auto& entry : entries) {
    const auto pointer = read_lfs_pointer(entry);
    if (!pointer) continue;
    const fs::path repository = git_top_level((top / entry.path).parent_path()).value_or(top);
    const LfsStore& store = stores.try_emplace(repository, repository).first->second;
    const std::string said =
        mode == LfsMode::download && !store.find(*pointer) ? store.download(*pointer) : "";
    if (const auto content = store.find(*pointer)) {
      entry.source = *content;
      entry.size = pointer->size;
    } else if (mode == LfsMode::download) {
      throw Error(fmt::format("{} is a Git LFS pointer, and its content cannot be fetched: {}", entry.path,
                              trim(said.substr(0, 500))),
                  "install git-lfs and run 'git lfs pull' in " + repository.string() +
                      ", or give the outer checkout lfs: true");
    } else {
      missing.push_back(entry.path);
    }
  }
  if (missing.empty()) return;
  const std::size_t count = missing.size();
  missing.resize(std::min<std::size_t>(count, 10));
  log::warn(
      "the job gets a Git LFS pointer in place of {}{}; run 'git lfs pull' first, or give actions/checkout "
      "lfs: true",
      join(missing, ", "), count > missing.size() ? fmt::format(" and {} more", count - missing.size()) : "");
}

}  // namespace bridge
