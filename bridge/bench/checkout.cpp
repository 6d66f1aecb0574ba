#include "bridge/bench/checkout.hpp"

#include "bridge/git/git.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"

namespace bridge::bench {
namespace {

std::optional<std::string> commit_named(const fs::path& folder, const std::string& reference) {
  return try_git(folder, {"rev-parse", "--verify", "--quiet", "--end-of-options", reference + "^{commit}"});
}

void export_tree(const fs::path& repository, const std::string& commit, const fs::path& target) {
  make_bare_checkout(repository, commit, 1, target);
  git(target, {"checkout-index", "--all"});
  for (const auto& line : split_records(git(target, {"ls-files", "--stage", "-z"}), '\0')) {
    const auto [details, path] = split_once(line, '\t');
    if (!details.starts_with("160000 ") || !exists(repository / path / ".git")) continue;
    const std::string wanted = split(details, ' ')[1];
    if (!commit_named(repository / path, wanted)) {
      throw Error("the submodule " + path + " lacks the commit " + wanted,
                  "fetch it: git -C " + path + " fetch origin " + wanted);
    }
    export_tree(repository / path, wanted, target / path);
  }
}

}  // namespace

Checkout Checkout::for_suite(const fs::path& suite_file) {
  const fs::path beside_suite = fs::canonical(fs::absolute(suite_file).parent_path());
  const auto suite_top = git_top_level(beside_suite);
  const auto current_top = git_top_level(".");
  const bool is_here = current_top && (!suite_top || suite_top == current_top);
  Checkout checkout{.folder = is_here ? fs::current_path() : suite_top.value_or(beside_suite)};
  checkout.top = git_top_level(checkout.folder).value_or(checkout.folder);
  checkout.provenance = detect_provenance(checkout.folder);
  if (const auto head = commit_named(checkout.folder, "HEAD")) checkout.provenance.commit = *head;
  return checkout;
}

std::string Checkout::subfolder() const {
  return fs::relative(folder, top);
}

std::string uncommitted_changes(const fs::path& top, const std::vector<fs::path>& left_out) {
  Strings command{"--no-optional-locks",
                  "diff",
                  "--no-ext-diff",
                  "--no-textconv",
                  "--no-color",
                  "--full-index",
                  "--ignore-submodules=untracked",
                  "HEAD",
                  "--",
                  "."};
  for (const auto& path : left_out) {
    if (const auto inside = path_within(top, path); inside && *inside != ".")
      command.push_back(":(exclude,literal)" + *inside);
  }
  const std::string difference = try_git(top, command).value_or("");
  return difference.empty() ? "" : sha256_hex(difference);
}

std::string Checkout::resolve(const std::string& reference) const {
  // A CI checkout has the remote's branches, and none of its own.
  for (const auto& name : {reference, "origin/" + reference}) {
    if (auto commit = commit_named(top, name)) return std::move(*commit);
  }
  throw Error(
      "there is no commit '" + reference + "' in " + top.string(),
      "a shallow clone has only its own: fetch the other first, or give actions/checkout fetch-depth: 0");
}

std::shared_ptr<const Stage> Checkout::stage(const Strings& include,
                                             const std::vector<fs::path>& left_out) const {
  return Stage::of_work_tree(top, {include, {std::string("**/") + default_output_folder}, left_out});
}

void Checkout::export_commit(const std::string& commit, const fs::path& target) const {
  export_tree(top, commit, target);
}

}  // namespace bridge::bench
