#pragma once

#include "bridge/git/command.hpp"

namespace bridge {

// Which repository a folder belongs to, and the names by which that repository is known.

/// The top of the work tree that holds `folder`. This starts no process.
std::optional<fs::path> git_top_level(const fs::path& folder);
/// An HTTP URL without its user, password and query. Any other URL is returned as it is.
std::string without_credentials(std::string url);
/// "github.com/org/repo": no scheme, credentials, port or ".git".
std::string bare_repository_url(std::string_view url);
/// The default of `--project`: the origin's bare URL, else the folder's path.
std::string default_project(const fs::path& folder);

}  // namespace bridge
