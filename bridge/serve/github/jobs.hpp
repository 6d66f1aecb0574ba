#pragma once

#include "bridge/serve/github/api.hpp"
#include "bridge/serve/service.hpp"

namespace bridge::serve {

/// Where the runners for a repository are registered.
std::string runner_scope(const GitHubSettings& settings, const std::string& repository);
/// The fork that a workflow run is for; empty if it is for none, or for one that is allowed.
std::string forbidden_fork(const Json& run, const Strings& allowed);

/// The jobs of the workflow runs that have not ended, as one pass has found them.
class GitHubJobs {
public:
  /// Where a queued job stands on GitHub.
  struct Origin {
    std::string run_id;
    std::int64_t run_attempt = 0;
    std::string commit;
    std::string name;
    std::string url;
  };

  GitHubJobs(GitHubApi& api, const GitHubSettings& settings, Problems& problems);

  Backlog backlog;
  /// By job.
  std::map<std::string, Origin> origins;
  /// By run: its jobs that are queued or running.
  std::map<std::string, std::set<std::string>> open_jobs;
  /// The runners that have been given a job, and whether that came from a forbidden fork.
  std::map<std::string, bool> used_runners;

private:
  Strings repositories();
  bool read_repository(const std::string& repository);
  bool read_run(const std::string& repository, const Json& run);
  void read_job(const std::string& repository, const Json& run, const Json& job);

  GitHubApi& api_;
  const GitHubSettings& settings_;
  Problems& problems_;
};

}  // namespace bridge::serve
