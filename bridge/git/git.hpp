#pragma once

#include "support/files.hpp"
#include "support/text.hpp"

namespace bridge {

/// For `git fetch` from the runner's own repository: it serves any commit, and a partial clone may fetch what
/// it lacks.
inline constexpr const char* local_upload_pack =
    "--upload-pack=GIT_NO_LAZY_FETCH=0 git -c uploadpack.allowAnySHA1InWant=true upload-pack";

/// Git's output in `folder` without its last newline, or nothing if it fails or is not installed.
std::optional<std::string> try_git(const fs::path& folder, const Strings& arguments);
/// As `try_git`, but failure is an error.
std::string git(const fs::path& folder, const Strings& arguments);
std::optional<fs::path> git_top_level(const fs::path& folder);
/// "github.com/org/repo": no scheme, credentials, port or ".git".
std::string bare_repository_url(std::string_view url);
/// The default of `--project`: the origin's bare URL, else the folder's path.
std::string default_project(const fs::path& folder);
/// Makes `target/.git`: `commit` as HEAD with `depth` commits (0: all, with every branch and tag), an index
/// and no credentials. It checks out no files.
void make_bare_checkout(const fs::path& repository, const std::string& commit, int depth,
                        const fs::path& target);

}  // namespace bridge
