#include "bridge/ci/model/checkout_step.hpp"

#include <algorithm>
#include "bridge/git/repository.hpp"

namespace bridge::ci {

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
  if (!checkout.folder.empty()) return {};
  const auto repository = GitRepository::at(root);
  if (!repository.find_commit("HEAD")) {
    return {
        {false, root.string() + " is not a git repository with a commit, so the checkout has files only"}};
  }
  if (!repository.find_commit(checkout.commit)) {
    return {
        {true,
         where + ": the job checks out " + checkout.commit + ", which " + root.string() + " does not have",
         "fetch it there first; under GitHub Actions, give the outer checkout fetch-depth: 0"}};
  }
  Findings findings;
  if (repository.lacks_history(checkout.commit, checkout.depth)) {
    findings.push_back({false, where + ": the job asks for more history than " + root.string() + " has",
                        "run 'git fetch --unshallow' there, or give the outer checkout fetch-depth: 0"});
  }
  for (const auto& [path, commit] :
       checkout.submodules == "false" ? Variables() : repository.submodules(checkout.commit)) {
    if (GitRepository::at(root / path).find_commit(commit)) continue;
    findings.push_back({true,
                        where + ": the job needs the submodule " + path + ", which is not checked out here",
                        "run 'git submodule update --init --recursive' first"});
  }
  return findings;
}

}  // namespace bridge::ci
