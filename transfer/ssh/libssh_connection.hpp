#pragma once

#include "transfer/ssh/ssh_settings.hpp"

namespace bridge {

/// The site needs something, named by the message, that only OpenSSH has.
class NeedsOpenSsh : public Error {
public:
  using Error::Error;
};

/// The message of `NeedsOpenSsh` when the server accepts a key and then asks for more.
inline constexpr std::string_view second_factor = "a second factor";

std::unique_ptr<Connection> connect_libssh(const Endpoint& endpoint, const SshSettings& settings);
/// Connects without logging in. Unless the host key is trusted, throws an error that shows it.
void verify_host_key(const Endpoint& endpoint, const SshSettings& settings);

}  // namespace bridge
