#pragma once

#include "support/environment.hpp"
#include "support/files.hpp"
#include "support/stream.hpp"
#include "support/text.hpp"

namespace bridge {

/// Removes the variables that tie git to one repository. A hook that starts the bridge has them set.
Variables without_git_location(Variables variables);
/// Runs git in `folder`. The output loses its last newline.
Output run_git(const fs::path& folder, const Strings& arguments, std::string_view input = {});
/// Git's output, or nothing if git fails or is not installed.
std::optional<std::string> try_git(const fs::path& folder, const Strings& arguments);
/// Git's output. Throws if git fails.
std::string git(const fs::path& folder, const Strings& arguments);

}  // namespace bridge
