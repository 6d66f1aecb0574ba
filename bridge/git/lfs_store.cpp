#include "bridge/git/lfs_store.hpp"

#include "bridge/git/command.hpp"
#include "support/process.hpp"

namespace bridge {

std::optional<LfsPointer> parse_lfs_pointer(std::string text) {
  LfsPointer pointer{.text = std::move(text)};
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

LfsStore::LfsStore(const fs::path& repository)
    : repository_(repository),
      objects_(repository / try_git(repository, {"rev-parse", "--git-common-dir"}).value_or(".git") /
               try_git(repository, {"config", "--get", "lfs.storage"}).value_or("lfs") / "objects") {}

std::optional<fs::path> LfsStore::find(const LfsPointer& pointer) const {
  const fs::path file = objects_ / pointer.id.substr(0, 2) / pointer.id.substr(2, 2) / pointer.id;
  std::error_code missing;
  return fs::file_size(file, missing) == pointer.size ? std::optional(file) : std::nullopt;
}

std::string LfsStore::download(const LfsPointer& pointer) const {
  ProcessOptions options{.folder = repository_};
  options.environment = without_git_location(current_environment());
  options.environment->erase("GIT_LFS_SKIP_SMUDGE");
  // git-lfs also prints the content, which may not fit in memory.
  return run_process({"sh", "-c", "git lfs smudge >/dev/null"}, options, pointer.text).err;
}

}  // namespace bridge
