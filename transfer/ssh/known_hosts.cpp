#include "transfer/ssh/known_hosts.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace bridge {

std::string known_hosts_text(const Endpoint& endpoint, const SshSettings& settings) {
  if (endpoint.known_hosts_text)
    return normalize_text(replace_all(*endpoint.known_hosts_text, "\\n", "\n")) + "\n";
  std::string text;
  for (const auto& file : settings.known_hosts_files) {
    if (::access(file.c_str(), R_OK) == 0) text += read_text(file, 64 << 20) + "\n";
  }
  return text;
}

KnownHosts::KnownHosts(const std::string& text, std::string host) : host_(std::move(host)) {
  for (const auto& raw : split_lines(text)) {
    Strings fields = split(replace_all(trim(raw), "\t", " "), ' ');
    std::erase(fields, "");
    const std::string marker = !fields.empty() && fields[0].starts_with('@') ? fields[0] : "";
    if (!marker.empty()) fields.erase(fields.begin());
    if (fields.size() < 3 || fields[0].starts_with('#')) continue;
    // A revoked key is bad under any name.
    if (marker == "@revoked") fields[0] = "*";
    ssh_knownhosts_entry* parsed = nullptr;
    if (ssh_known_hosts_parse_line(to_lower(host_).c_str(), join(fields, " ").c_str(), &parsed) != SSH_OK)
      continue;
    const Handle<ssh_knownhosts_entry, ssh_knownhosts_entry_free> entry(parsed);
    if (marker == "@cert-authority") {
      has_authority_ = true;
    } else {
      (marker.empty() ? trusted_ : revoked_).emplace_back(std::exchange(entry->publickey, nullptr));
    }
  }
}

std::string KnownHosts::preferred_algorithms() const {
  Strings algorithms{"ssh-ed25519",         "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384",
                     "ecdsa-sha2-nistp521", "rsa-sha2-512",        "rsa-sha2-256"};
  std::ranges::stable_partition(algorithms, [&](const std::string& algorithm) {
    return std::ranges::any_of(trusted_, [&](const SshKey& key) {
      return ssh_key_type_to_char(ssh_key_type(key.get())) ==
             (algorithm.starts_with("rsa") ? "ssh-rsa" : algorithm);
    });
  });
  return join(algorithms, ",");
}

void KnownHosts::verify(const SshKey& key) const {
  const auto same = [&](const SshKey& other) {
    return ssh_key_cmp(key.get(), other.get(), SSH_KEY_CMP_PUBLIC) == 0;
  };
  if (std::ranges::any_of(revoked_, same)) {
    throw Error(fmt::format("the host key of {} ({}) is revoked", host_, key_fingerprint(key)),
                "do not connect; tell the site's admin");
  }
  if (std::ranges::any_of(trusted_, same)) return;
  char* encoded = nullptr;
  ssh_pki_export_pubkey_base64(key.get(), &encoded);
  const Handle<char, ssh_string_free_char> owned(encoded);
  throw Error(fmt::format("the host key of {} {}; its fingerprint is {}", host_,
                          trusted_.empty() ? "is unknown" : "has changed", key_fingerprint(key)),
              fmt::format("check the fingerprint with the site, then put this line in known_hosts, or in the "
                          "variable for it (SLURM_BRIDGE_KNOWN_HOSTS):\n{} {} {}",
                          host_, ssh_key_type_to_char(ssh_key_type(key.get())), owned ? encoded : ""));
}

}  // namespace bridge
