#include "bridge/staging/lfs.hpp"

#include <algorithm>
#include <map>

#include "bridge/git/git.hpp"
#include "bridge/git/lfs_store.hpp"
#include "support/error.hpp"
#include "support/log.hpp"

namespace bridge {
namespace {

/// Only files of these sizes are read to see whether they are pointers.
constexpr std::uint64_t smallest_lfs_pointer = 120;
constexpr std::uint64_t largest_lfs_pointer = 400;

std::optional<LfsPointer> read_lfs_pointer(const StageEntry& entry) {
  if (entry.kind != StageEntry::Kind::file || entry.size < smallest_lfs_pointer ||
      entry.size > largest_lfs_pointer)
    return std::nullopt;
  std::string text;
  read_stage_entry(entry, [&](std::string_view piece) { text += piece; });
  return parse_lfs_pointer(std::move(text));
}

}  // namespace

bool has_lfs_pointers(const std::vector<StageEntry>& entries) {
  return std::ranges::any_of(entries,
                             [](const StageEntry& entry) { return read_lfs_pointer(entry).has_value(); });
}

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
