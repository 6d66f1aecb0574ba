#pragma once

#include "support/environment.hpp"
#include "support/files.hpp"

namespace bridge {

/// Where a run comes from. Any field may be empty.
struct Provenance {
  /// "github", "buildkite" or "gitlab".
  std::string ci;
  std::string repository;
  std::string commit;
  std::string branch;
  /// The page of the build.
  std::string url;
  /// Its number.
  std::string pull_request;
};

/// From the CI system's variables where they are set, else from git in `folder`.
Provenance detect_provenance(const fs::path& folder);
/// What every job gets: `CI_COMMIT`, and under a CI system its context without secrets or runner paths.
Variables context_variables(const Provenance& provenance);
/// Throws if this CI build, or the GitHub event in `event_file`, is for a pull request from a fork.
void refuse_fork(const std::optional<fs::path>& event_file = std::nullopt);

}  // namespace bridge
