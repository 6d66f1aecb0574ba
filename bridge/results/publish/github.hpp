#pragma once

#include "bridge/results/compare/comparison.hpp"

namespace bridge::results {

/// A pull request, and the way to comment on it.
struct PullRequest {
  std::string api_url;
  /// "org/repo".
  std::string repository;
  std::int64_t number = 0;
  std::string token;
};

/// From the variables of GitHub Actions or Buildkite, unless `number` is given. Nothing if the build is not
/// for a pull request; an error if the token or the repository is missing.
std::optional<PullRequest> find_pull_request(std::optional<int> number);

/// Keeps one comment for each `title`, and edits it in place. A token that may not write is only a warning,
/// since GitHub gives one to every build of a fork.
void post_comment(const PullRequest& pull_request, const Comparison& comparison, const std::string& title);
/// Does nothing outside GitHub Actions.
void write_step_summary(const Comparison& comparison, const std::string& title);

/// GitHub takes 65,536 characters; this leaves room for the marker.
inline constexpr std::size_t comment_limit = 65000;

}  // namespace bridge::results
