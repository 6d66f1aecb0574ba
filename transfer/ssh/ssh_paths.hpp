#pragma once

#include "transfer/ssh/ssh_settings.hpp"

namespace bridge {

/// A path of the SSH config with its "~", "%" tokens and "${VARIABLES}" filled in, as ssh_config(5) has them.
/// Nothing if it has a token that only OpenSSH can work out, such as the hash "%C".
std::optional<fs::path> expand_ssh_path(const std::string& written, const SshSettings& settings);

}  // namespace bridge
