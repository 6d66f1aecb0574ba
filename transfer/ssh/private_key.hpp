#pragma once

#include <libssh/libssh.h>

#include "support/handle.hpp"
#include "transfer/connection.hpp"

namespace bridge {

using SshKey = Handle<ssh_key_struct, ssh_key_free>;

/// Turns a key that was pasted into a CI secret back into a proper key file. It repairs CRLF, a literal "\n",
/// spaces in place of line breaks, and base64. `origin` names the text in the error if it is not a private
/// key.
std::string repair_key_text(std::string_view text, const std::string& origin);
/// Never prompts.
SshKey load_private_key(std::string_view text, const std::optional<std::string>& passphrase,
                        const std::string& origin);
/// The key that the endpoint names by file or by text; null if it names none.
SshKey load_named_key(const Endpoint& endpoint);
std::string export_private_key(const SshKey& key);
/// "SHA256:…".
std::string key_fingerprint(const SshKey& key);

}  // namespace bridge
