#pragma once

#include "bridge/results/compare/comparison.hpp"
#include "bridge/results/publish/github_client.hpp"

namespace bridge::results {

/// A pull request, and the way to comment on it.
struct PullRequest {
  GitHubRepository repository;
  std::int64_t number = 0;
};

/// From the variables of GitHub Actions or Buildkite, unless `number` is given. Nothing if the build is not
/// for a pull request; an error if the token or the repository is missing.
std::optional<PullRequest> find_pull_request(std::optional<int> number);

/// Keeps one comment for each `title`, and edits it in place. A token that may not write is only a warning,
/// since GitHub gives one to every build of a fork.
void post_comment(const PullRequest& pull_request, const Comparison& comparison, const std::string& title);

struct Issue {
  /// Tells it from the other issues of ours.
  std::string id;
  std::string title;
  std::string markdown;
  /// Whether it only renews an earlier text, and so opens no issue.
  bool is_update = false;
  bool is_resolved = false;
};
/// Opens the issue, or edits and perhaps closes it.
void post_issue(const GitHubRepository& repository, const Issue& issue);

/// Does nothing outside GitHub Actions.
void write_step_summary(const Comparison& comparison, const std::string& title);

/// GitHub takes 65,536 characters; this leaves room for the marker.
inline constexpr std::size_t comment_limit = 65000;

}  // namespace bridge::results
