#pragma once

#include "transfer/ssh/private_key.hpp"
#include "transfer/ssh/ssh_settings.hpp"

namespace bridge {

/// All the known_hosts lines that apply, from files and variables.
std::string known_hosts_text(const Endpoint& endpoint, const SshSettings& settings);

/// What known_hosts says of one host. libssh's own check overlooks `@revoked`.
class KnownHosts {
public:
  KnownHosts(const std::string& text, std::string host);

  /// Whether only a certificate can vouch for the host.
  bool needs_authority() const { return has_authority_ && trusted_.empty(); }
  /// The algorithms to ask for, with those of the keys that are known first.
  std::string preferred_algorithms() const;
  /// Throws unless the key is trusted.
  void verify(const SshKey& key) const;

private:
  std::string host_;
  std::vector<SshKey> trusted_;
  std::vector<SshKey> revoked_;
  bool has_authority_ = false;
};

}  // namespace bridge
