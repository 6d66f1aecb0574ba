#include "bridge/ci/run/sources.hpp"

#include <algorithm>
#include <set>

#include "bridge/git/checkout.hpp"
#include "bridge/git/repository.hpp"
#include "bridge/git/work_tree.hpp"
#include "bridge/staging/lfs.hpp"
#include "support/log.hpp"

namespace bridge::ci {
namespace {

/// Makes the repositories of a checkout in `target`, and their files too if `with_files`.
void make_repositories(const fs::path& repository, const Checkout& checkout, const fs::path& target,
                       bool with_files, Strings& empty_folders) {
  make_bare_checkout(repository, checkout.commit, checkout.depth, target);
  if (checkout.depth > 0 && !checkout.tags.empty())
    copy_tags(repository, checkout.tags, checkout.depth, target);
  copy_origin(repository, target);
  if (with_files) check_out_files(target);
  for (const auto& [path, commit] : GitRepository::containing(repository).submodules(checkout.commit)) {
    create_folders(target / path);
    if (checkout.submodules == "false") {
      empty_folders.push_back(repository / path / "");
    } else {
      make_repositories(repository / path,
                        {commit, checkout.depth, checkout.submodules == "true" ? "false" : "recursive"},
                        target / path, with_files, empty_folders);
    }
  }
}

/// Removes what a sparse checkout leaves out. A file that git does not track stays if its folder does.
void keep_sparse(std::vector<StageEntry>& entries, const Strings& left_out) {
  const std::set<std::string> paths(left_out.begin(), left_out.end());
  std::erase_if(entries, [&](const StageEntry& entry) {
    for (fs::path path = entry.path; path.has_relative_path(); path = path.parent_path()) {
      if (paths.contains(path)) return true;
    }
    return false;
  });
  std::set<fs::path> folders;
  for (const auto& entry : entries) {
    if (entry.tracked && entry.kind != StageEntry::Kind::folder)
      folders.insert(fs::path(entry.path).parent_path());
  }
  std::erase_if(entries, [&](const StageEntry& entry) {
    if (entry.kind == StageEntry::Kind::folder) return !entry.path.starts_with(".git/");
    return !entry.tracked && !folders.contains(fs::path(entry.path).parent_path());
  });
}

}  // namespace

Sources::Sources(fs::path root, const fs::path& artifacts, std::vector<fs::path> keys)
    : root_(std::move(root)),
      artifacts_(fs::weakly_canonical(fs::absolute(artifacts)) / ""),
      keys_(std::move(keys)) {}

bool Sources::is_result(const StageEntry& entry) const {
  return entry.source.native().starts_with(artifacts_) && artifacts_ != root_ / "";
}

std::shared_ptr<const Stage> Sources::make_stage(const ActionFiles& action) const {
  std::vector<StageEntry> entries =
      Stage::of_work_tree(action.folder, {.left_out = keys_, .lfs = LfsMode::as_it_is})->entries();
  std::erase_if(entries, [&](const StageEntry& entry) { return !entry.tracked && is_result(entry); });
  for (auto& entry : entries) entry.path = "actions/" + action.key + "/" + entry.path;
  return std::make_shared<Stage>(std::move(entries), "ci action " + action.key);
}

/// The runner's own commit is sent as its work tree stands, like `submit` does, and needs no copy here.
std::shared_ptr<const Stage> Sources::make_stage(const Checkout& checkout) {
  const fs::path folder = scratch_.path() / slug(checkout.key());
  const fs::path& top = checkout.folder.empty() ? root_ : checkout.folder;
  const auto repository = GitRepository::at(top);
  const auto head = repository.find_commit("HEAD");
  const bool is_work_tree = !head || head == repository.find_commit(checkout.commit);
  Strings empty_folders;
  if (head) make_repositories(top, checkout, folder, !is_work_tree, empty_folders);
  const bool is_sparse = head && !checkout.sparse.empty();
  const Strings left_out = is_sparse ? make_sparse(folder, checkout.sparse, checkout.is_cone) : Strings();
  std::vector<StageEntry> entries;
  if (is_work_tree)
    entries = Stage::of_work_tree(top, {.left_out = keys_, .lfs = LfsMode::as_it_is})->entries();
  std::erase_if(entries, [&](const StageEntry& entry) {
    const auto is_below = [&](const std::string& above) { return entry.source.native().starts_with(above); };
    return ((!entry.tracked || !head) && is_result(entry)) || std::ranges::any_of(empty_folders, is_below);
  });
  if (head) {
    // Files that were never added are there, but do not make the checkout look changed.
    Strings untracked;
    for (const auto& entry : entries) {
      if (!entry.tracked) untracked.push_back(entry.path);
    }
    ignore_files(folder, untracked);
    if (is_work_tree && checkout.folder.empty() && has_uncommitted_changes(root_))
      log::info("the checkout has the uncommitted changes of {}", root_.string());
    const auto made = Stage::of_path(folder, ".", "");
    entries.insert(entries.end(), made->entries().begin(), made->entries().end());
  }
  if (is_sparse) keep_sparse(entries, left_out);
  fill_lfs_pointers(entries, top, checkout.lfs);
  for (auto& entry : entries) entry.path = "sources/" + slug(checkout.key()) + "/" + entry.path;
  std::ranges::sort(entries, {}, &StageEntry::path);
  entries.erase(std::ranges::unique(entries, {}, &StageEntry::path).begin(), entries.end());
  return std::make_shared<Stage>(std::move(entries), "ci " + checkout.key());
}

std::shared_ptr<const Stage> Sources::stage_for(const Checkout& checkout) {
  auto& stage = stages_[checkout.key()];
  if (!stage) stage = make_stage(checkout);
  return stage;
}

std::vector<std::shared_ptr<const Stage>> Sources::stages_for(const Job& job) {
  std::vector<std::shared_ptr<const Stage>> stages;
  for (const auto& checkout : job.checkouts) stages.push_back(stage_for(checkout));
  for (const auto& action : job.actions) {
    auto& stage = stages_["action " + action.key];
    if (!stage) stage = make_stage(action);
    stages.push_back(stage);
  }
  if (job.event.empty()) return stages;
  auto& event = stages_["event"];
  if (!event) {
    write_file(scratch_.path() / "event.json", job.event);
    event = Stage::of_path(scratch_.path() / "event.json", "event.json", "ci event");
  }
  stages.push_back(event);
  return stages;
}

}  // namespace bridge::ci
