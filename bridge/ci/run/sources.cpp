#include "bridge/ci/run/sources.hpp"

#include <algorithm>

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

}  // namespace

Sources::Sources(fs::path root, const fs::path& artifacts, std::vector<fs::path> keys)
    : root_(std::move(root)),
      artifacts_(fs::weakly_canonical(fs::absolute(artifacts)) / ""),
      keys_(std::move(keys)) {}

/// The runner's own commit is sent as its work tree stands, like `submit` does, and needs no copy here.
std::shared_ptr<const Stage> Sources::make_stage(const Checkout& checkout) {
  const fs::path folder = scratch_.path() / slug(checkout.key());
  const auto repository = GitRepository::at(root_);
  const auto head = repository.find_commit("HEAD");
  const bool is_work_tree = !head || head == repository.find_commit(checkout.commit);
  Strings empty_folders;
  if (head) make_repositories(root_, checkout, folder, !is_work_tree, empty_folders);
  std::vector<StageEntry> entries;
  if (is_work_tree)
    entries = Stage::of_work_tree(root_, {.left_out = keys_, .lfs = LfsMode::as_it_is})->entries();
  std::erase_if(entries, [&](const StageEntry& entry) {
    const auto is_below = [&](const std::string& top) { return entry.source.native().starts_with(top); };
    const bool is_result = (!entry.tracked || !head) && is_below(artifacts_) && artifacts_ != root_ / "";
    return is_result || std::ranges::any_of(empty_folders, is_below);
  });
  if (head) {
    // Files that were never added are there, but do not make the checkout look changed.
    Strings untracked;
    for (const auto& entry : entries) {
      if (!entry.tracked) untracked.push_back(entry.path);
    }
    ignore_files(folder, untracked);
    if (is_work_tree && has_uncommitted_changes(root_))
      log::info("the checkout has the uncommitted changes of {}", root_.string());
    const auto made = Stage::of_path(folder, ".", "");
    entries.insert(entries.end(), made->entries().begin(), made->entries().end());
  }
  fill_lfs_pointers(entries, root_, checkout.lfs);
  for (auto& entry : entries) entry.path = "sources/" + slug(checkout.key()) + "/" + entry.path;
  std::ranges::sort(entries, {}, &StageEntry::path);
  entries.erase(std::ranges::unique(entries, {}, &StageEntry::path).begin(), entries.end());
  return std::make_shared<Stage>(std::move(entries), "ci " + checkout.key());
}

std::vector<std::shared_ptr<const Stage>> Sources::stages_for(const Job& job) {
  std::vector<std::shared_ptr<const Stage>> stages;
  for (const auto& checkout : job.checkouts) {
    auto& stage = stages_[checkout.key()];
    if (!stage) stage = make_stage(checkout);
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
