#pragma once

#include "transfer/ssh/ssh_settings.hpp"

namespace bridge {

/// Logs in with the system's `ssh`, through the user's control master if one is running, else a private one.
/// `needs_second_factor`, where an earlier try has shown it, chooses the hint for a refusal.
std::unique_ptr<Connection> connect_openssh(const Endpoint& endpoint, const SshSettings& settings,
                                            bool needs_second_factor);

}  // namespace bridge
