#include "bridge/git/git.hpp"

#include "support/error.hpp"
#include "support/process.hpp"

namespace bridge {
namespace {

Output run_git(const fs::path& folder, const Strings& arguments, std::string_view input = {}) {
  Strings command{"git", "-C", folder};
  append(command, arguments);
  // A hook that starts the bridge sets these for its own repository.
  Variables variables = current_environment();
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}) variables.erase(name);
  Output output = run_process(command, {.environment = variables}, input);
  if (output.out.ends_with('\n')) output.out.pop_back();
  return output;
}

/// The remote that a partial clone gets its missing objects from.
std::optional<std::string> promisor_remote(const fs::path& repository) {
  const std::string found =
      try_git(repository, {"config", "--get-regexp", R"(^(remote\..*\.promisor|extensions\.partialclone)$)"})
          .value_or("");
  for (const auto& line : split_lines(found)) {
    const auto [key, value] = split_once(line, ' ');
    if (!key.starts_with("remote.")) return value;
    if (value != "false") return key.substr(key.find('.') + 1, key.rfind('.') - key.find('.') - 1);
  }
  return std::nullopt;
}

/// Fetches what a partial clone lacks of a history, many objects at a time: git would ask for each by itself.
void complete_history(const fs::path& repository, const std::string& commit, int depth) {
  const auto remote = promisor_remote(repository);
  if (!remote) return;
  Strings list{"rev-list", "--objects", "--missing=print", "--quiet", commit};
  append(list, depth > 0 ? Strings{"--max-count=" + std::to_string(depth)}
                         : Strings{"--branches", "--remotes", "--tags"});
  // A tree that arrives names more objects.
  for (std::string missing, before; !(missing = git(repository, list)).empty() && missing != before;
       before = missing) {
    const Output fetched = run_git(
        repository,
        {"-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head",
         "--no-auto-gc", "--no-recurse-submodules", "--filter=blob:none", "--stdin", *remote},
        replace_all(missing, "?", "") + "\n");
    if (fetched.ok()) continue;
    throw Error(repository.string() +
                    " is a partial clone, and the rest of its history cannot be fetched: " + fetched.err,
                "let git reach " + *remote + " from there, clone without --filter, or ask for fewer commits");
  }
}

}  // namespace

std::optional<std::string> try_git(const fs::path& folder, const Strings& arguments) {
  if (!find_program("git")) return std::nullopt;
  Output output = run_git(folder, arguments);
  return output.ok() ? std::optional(std::move(output.out)) : std::nullopt;
}

std::string git(const fs::path& folder, const Strings& arguments) {
  Output output = run_git(folder, arguments);
  if (output.ok()) return std::move(output.out);
  throw Error("git " + arguments.at(0) + " failed in " + folder.string() + ": " + output.err,
              "check that git works in that folder");
}

std::optional<fs::path> git_top_level(const fs::path& folder) {
  std::error_code unreadable;
  for (fs::path top = fs::weakly_canonical(fs::absolute(folder));; top = top.parent_path()) {
    if (exists(top / ".git/HEAD", unreadable) || is_regular_file(top / ".git", unreadable)) return top;
    if (top == top.root_path()) return std::nullopt;
  }
}

std::string bare_repository_url(std::string_view url) {
  const auto scheme = url.find("://");
  std::string rest(scheme == std::string_view::npos ? url : url.substr(scheme + 3));
  if (const auto at = rest.rfind('@'); at != std::string::npos && !rest.starts_with('/'))
    rest.erase(0, at + 1);
  if (const auto colon = rest.find(':'); colon < rest.find('/')) {
    // A port in a URL; in "host:path", the start of the path.
    const auto path = scheme == std::string_view::npos ? colon + 1 : std::min(rest.find('/'), rest.size());
    rest = replace_all(rest.substr(0, colon) + "/" + rest.substr(path), "//", "/");
  }
  rest = rest.substr(0, rest.find('?'));
  while (rest.ends_with('/')) rest.pop_back();
  if (rest.ends_with(".git")) rest.resize(rest.size() - 4);
  return rest;
}

std::string default_project(const fs::path& folder) {
  const auto top = git_top_level(folder);
  const auto origin = top ? try_git(*top, {"config", "--get", "remote.origin.url"}) : std::nullopt;
  return origin ? bare_repository_url(*origin)
                : top.value_or(fs::weakly_canonical(fs::absolute(folder))).string();
}

void make_bare_checkout(const fs::path& repository, const std::string& commit, int depth,
                        const fs::path& target) {
  const std::string id = git(repository, {"rev-parse", "--verify", "--end-of-options", commit + "^{commit}"});
  complete_history(repository, id, depth);
  create_folders(target);
  git(target, {"init", "--quiet", "--template="});
  git(target, {"config", "core.logAllRefUpdates", "false"});
  Strings fetch{"fetch",  "--quiet",      "--update-shallow",        "--update-head-ok",
                "--keep", "--no-auto-gc", "--no-recurse-submodules", local_upload_pack};
  if (depth > 0) fetch.push_back("--depth=" + std::to_string(depth));
  append(fetch, {fs::absolute(repository), id});
  if (depth == 0)
    append(fetch,
           {"+refs/heads/*:refs/heads/*", "+refs/remotes/*:refs/remotes/*", "+refs/tags/*:refs/tags/*"});
  git(target, fetch);
  fs::remove(target / ".git/FETCH_HEAD");

  const auto branch = try_git(repository, {"symbolic-ref", "--quiet", "HEAD"});
  const bool on_branch = branch && try_git(repository, {"rev-parse", "HEAD"}) == id;
  if (on_branch) git(target, {"symbolic-ref", "HEAD", *branch});
  git(target, {"update-ref", "--no-deref", on_branch ? *branch : "HEAD", id});
  git(target, {"read-tree", "HEAD"});
}

}  // namespace bridge
