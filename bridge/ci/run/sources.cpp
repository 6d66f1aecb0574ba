#include "bridge/ci/run/sources.hpp"

#include <algorithm>

#include "bridge/git/git.hpp"
#include "bridge/staging/lfs.hpp"
#include "support/log.hpp"

namespace bridge::ci {
namespace {

/// The path and commit of each.
Variables submodules_of(const fs::path& repository, const std::string& commit) {
  Variables found;
  if (!try_git(repository, {"cat-file", "-e", commit + ":.gitmodules"})) return found;
  for (const auto& line : split_records(git(repository, {"ls-tree", "-rz", commit}), '\0')) {
    const auto [entry, path] = split_once(line, '\t');
    if (entry.starts_with("160000")) found[path] = split(entry, ' ').back();
  }
  return found;
}

/// As after a clone, there is an `origin`, and every branch is one of its own.
void add_origin(const fs::path& repository, const fs::path& target) {
  if (const std::string url = origin_url(repository); !url.empty())
    git(target, {"remote", "add", "--", "origin", url});
  const Strings refs = split_lines(git(target, {"for-each-ref", "--format=%(refname)"}));
  for (const auto& ref : refs) {
    const std::string remote = "refs/remotes/origin/" + split(ref, '/', 3).back();
    if (ref.starts_with("refs/heads/") && !contains_item(refs, remote))
      try_git(target, {"update-ref", remote, ref});
  }
}

/// Makes the repositories of a checkout in `target`, and their files too if `with_files`.
void make_repositories(const fs::path& repository, const Checkout& checkout, const fs::path& target,
                       bool with_files, Strings& empty_folders) {
  make_bare_checkout(repository, checkout.commit, checkout.depth, target);
  if (checkout.depth > 0 && !checkout.tags.empty()) {
    // The runner may lack the tag that it runs for.
    const std::string tags = "refs/tags/" + checkout.tags;
    try_git(target, {"fetch", "--quiet", "--depth=" + std::to_string(checkout.depth), local_upload_pack,
                     repository, "+" + tags + ":" + tags});
    fs::remove(target / ".git/FETCH_HEAD");
  }
  add_origin(repository, target);
  // Git LFS has no content in this repository; `fill_lfs_pointers` takes it from the runner's.
  if (with_files) {
    git(target, {"-c", "filter.lfs.process=", "-c", "filter.lfs.smudge=", "-c", "filter.lfs.required=false",
                 "checkout-index", "--all"});
  }
  for (const auto& [path, commit] : submodules_of(repository, checkout.commit)) {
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

/// A line of `.git/info/exclude` for exactly this file.
std::string exclude_line(const std::string& path) {
  std::string line = "/";
  for (const char letter : path) {
    if (contains("\\*?[ ", {&letter, 1})) line += '\\';
    line += letter == '\n' ? '?' : letter;
  }
  return line + "\n";
}

}  // namespace

std::string ask_repository(const fs::path& root, const Strings& arguments) {
  return git_top_level(root) == fs::weakly_canonical(root) ? try_git(root, arguments).value_or("") : "";
}

std::string without_credentials(std::string url) {
  const std::size_t scheme = url.find("://");
  if (scheme == std::string::npos || !url.starts_with("http")) return url;
  const std::size_t at = url.rfind('@', url.find('/', scheme + 3));
  if (at != std::string::npos) url.erase(scheme + 3, at - scheme - 2);
  return url.substr(0, url.find('?'));
}

std::string origin_url(const fs::path& root) {
  return without_credentials(ask_repository(root, {"config", "--get", "remote.origin.url"}));
}

std::optional<std::string> find_commit(const fs::path& root, const std::string& ref) {
  const std::string branch = ref.starts_with("refs/heads/") ? split(ref, '/', 3).back() : ref;
  for (const auto& name : {ref, "origin/" + branch}) {
    std::string commit =
        ask_repository(root, {"rev-parse", "--verify", "--quiet", "--end-of-options", name + "^{commit}"});
    if (!commit.empty()) return commit;
  }
  return std::nullopt;
}

void add_checkout(const Checkout& checkout, const std::vector<Expr>& place, Step& step, Job& job) {
  step.function = "sb_checkout";
  step.arguments = {Expr::text(slug(checkout.key())), Expr::text(checkout.commit),
                    Expr::number(checkout.depth), Expr::text(checkout.submodules)};
  step.arguments.insert(step.arguments.end(), place.begin(), place.end());
  step.arguments.push_back(Expr::boolean(checkout.lfs == LfsMode::download));
  // The last step that needs the files moves them, where the others copy.
  step.arguments.push_back(Expr::boolean(true));
  for (auto& earlier : job.steps) {
    if (earlier.function == step.function && earlier.arguments[0].name() == step.arguments[0].name())
      earlier.arguments.back() = Expr::boolean(false);
  }
  if (std::ranges::find(job.checkouts, checkout.key(), &Checkout::key) == job.checkouts.end())
    job.checkouts.push_back(checkout);
}

Findings check_checkout(const fs::path& root, const Checkout& checkout, const std::string& where) {
  if (!find_commit(root, "HEAD")) {
    return {
        {false, root.string() + " is not a git repository with a commit, so the checkout has files only"}};
  }
  if (!find_commit(root, checkout.commit)) {
    return {
        {true,
         where + ": the job checks out " + checkout.commit + ", which " + root.string() + " does not have",
         "fetch it there first; under GitHub Actions, give the outer checkout fetch-depth: 0"}};
  }
  Findings findings;
  if (checkout.depth != 1 && try_git(root, {"rev-parse", "--is-shallow-repository"}) == "true" &&
      (checkout.depth == 0 ||
       parse_integer(git(root, {"rev-list", "--count", checkout.commit})) < checkout.depth)) {
    findings.push_back({false, where + ": the job asks for more history than " + root.string() + " has",
                        "run 'git fetch --unshallow' there, or give the outer checkout fetch-depth: 0"});
  }
  for (const auto& [path, commit] :
       checkout.submodules == "false" ? Variables() : submodules_of(root, checkout.commit)) {
    if (find_commit(root / path, commit)) continue;
    findings.push_back({true,
                        where + ": the job needs the submodule " + path + ", which is not checked out here",
                        "run 'git submodule update --init --recursive' first"});
  }
  return findings;
}

Sources::Sources(fs::path root, const fs::path& artifacts, std::vector<fs::path> keys)
    : root_(std::move(root)),
      artifacts_(fs::weakly_canonical(fs::absolute(artifacts)) / ""),
      keys_(std::move(keys)) {}

/// The runner's own commit is sent as its work tree stands, like `submit` does, and needs no copy here.
std::shared_ptr<const Stage> Sources::make_stage(const Checkout& checkout) {
  const fs::path folder = scratch_.path() / slug(checkout.key());
  const auto head = find_commit(root_, "HEAD");
  const bool is_work_tree = !head || head == find_commit(root_, checkout.commit);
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
    std::string untracked;
    for (const auto& entry : entries) untracked += entry.tracked ? "" : exclude_line(entry.path);
    write_file(folder / ".git/info/exclude", untracked);
    if (is_work_tree && !git(root_, {"status", "--porcelain", "--untracked-files=no"}).empty())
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
