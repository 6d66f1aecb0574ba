#pragma once

#include "bridge/ci/model/pipeline.hpp"
#include "bridge/staging/stage.hpp"

namespace bridge::ci {

/// Git's answer if `root` is the top of a repository, else nothing.
std::string ask_repository(const fs::path& root, const Strings& arguments);
std::string without_credentials(std::string url);
/// Without credentials; empty where there is no origin.
std::string origin_url(const fs::path& root);
/// The commit that a branch, tag or hash names in the runner's repository.
std::optional<std::string> find_commit(const fs::path& root, const std::string& ref);
/// Makes `step` check this out. `place` is the ref's name, the folder, and whether to clean it.
void add_checkout(const Checkout& checkout, const std::vector<Expr>& place, Step& step, Job& job);
/// What keeps the runner from giving a checkout as it was asked for.
Findings check_checkout(const fs::path& root, const Checkout& checkout, const std::string& where);

/// What jobs find in their folders: checkouts under `sources/`, and the event. Each is made once.
class Sources {
public:
  /// Neither the keys nor untracked files below `artifacts` are sent.
  Sources(fs::path root, const fs::path& artifacts, std::vector<fs::path> keys);

  std::vector<std::shared_ptr<const Stage>> stages_for(const Job& job);

private:
  std::shared_ptr<const Stage> make_stage(const Checkout& checkout);

  fs::path root_;
  std::string artifacts_;
  std::vector<fs::path> keys_;
  TemporaryFolder scratch_;
  std::map<std::string, std::shared_ptr<const Stage>> stages_;
};

}  // namespace bridge::ci
