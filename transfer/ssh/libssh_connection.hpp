#pragma once

#include "transfer/ssh/ssh_settings.hpp"

namespace bridge {

/// The site needs something, named by the message, that only OpenSSH has.
class NeedsOpenSsh : public Error {
public:
  using Error::Error;
};

/// The message where a key is accepted and is not enough.
inline constexpr std::string_view second_factor = "a second factor";

std::unique_ptr<Connection> connect_libssh(const Endpoint& endpoint, const SshSettings& settings);
/// Goes as far as the host key, and throws the error that shows it unless it is trusted.
void verify_host_key(const Endpoint& endpoint, const SshSettings& settings);

}  // namespace bridge
