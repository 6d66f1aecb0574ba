#pragma once

#include <set>

#include "bridge/ci/model/pipeline.hpp"
#include "bridge/git/fetch.hpp"

namespace bridge::ci {

struct FetchedRepository {
  std::string url;
  std::string ref;
  std::string commit;
  /// Its work tree on the runner.
  fs::path folder;

  /// Its files, as a job gets them for an action or a plugin.
  ActionFiles files() const;
};

/// The other repositories that a pipeline names. Each is fetched once, and a ref keeps its commit for the
/// whole run.
class Repositories {
public:
  explicit Repositories(bool may_fetch) : may_fetch_(may_fetch) {}

  /// Null if this command makes no connection; `findings` then says that `what` has not been read. An error
  /// begins with `where`.
  const FetchedRepository* fetch(const FetchRequest& request, const std::string& what,
                                 const std::string& where, Findings& findings);
  /// For a repository whose ref only a job will know.
  void check_access(const std::string& url, const std::string& what, const std::string& where,
                    Findings& findings);

  /// The commit of each "URL@REF" so far.
  const Variables& commits() const { return commits_; }
  /// Makes these refs stand for these commits, as they did when the run began.
  void pin(const Variables& commits);
  const std::set<std::string>& unread() const { return unread_; }

private:
  void note_unread(const std::string& what, const std::string& where, Findings& findings);
  FetchedRepository fetch_anew(const FetchRequest& request);

  bool may_fetch_;
  std::optional<TemporaryFolder> scratch_;
  int folders_ = 0;
  std::map<std::string, FetchedRepository> fetched_;
  std::map<std::string, Error> failures_;
  std::set<std::string> reached_;
  Variables commits_;
  std::set<std::string> unread_;
};

/// The address of "OWNER/REPO" on `$GITHUB_SERVER_URL`. Throws for any other form of name.
std::string repository_url(const std::string& name);

}  // namespace bridge::ci
