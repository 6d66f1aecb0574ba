#include "transfer/ssh/private_key.hpp"

#include "support/hash.hpp"
#include "support/text.hpp"

namespace bridge {
namespace {

constexpr std::string_view armour_begin = "-----BEGIN ";
constexpr std::string_view armour_end = "-----END ";

Error not_a_private_key(std::string_view text, const std::string& origin) {
  if (text.empty()) {
    return Error(origin + " is empty",
                 "check the secret's name; CI gives no secrets to a pull request from a fork");
  }
  if (text.starts_with("PuTTY-User-Key-File")) {
    return Error(origin + " is a PuTTY key", "convert it: puttygen KEY.ppk -O private-openssh -o KEY");
  }
  if (text.starts_with("ssh-") || text.starts_with("ecdsa-") || text.starts_with("sk-") ||
      contains(text, "PUBLIC KEY")) {
    return Error(origin + " is the public half of a key", "give the private half: the file without .pub");
  }
  return Error(origin + " is not a whole private key",
               "give the key's text, from its BEGIN line to its END line");
}

/// Notes that a passphrase was wanted, and gives none.
int decline_prompt(const char* /*prompt*/, char* /*buffer*/, size_t /*size*/, int /*echo*/, int /*verify*/,
                   void* asked) {
  *static_cast<bool*>(asked) = true;
  return -1;
}

}  // namespace

std::string repair_key_text(std::string_view text, const std::string& origin) {
  std::string key(trim(normalize_text(text)));
  if (const auto decoded = decode_base64(key); decoded && !key.empty()) key = trim(normalize_text(*decoded));
  key = replace_all(replace_all(key, "\\r", ""), "\\n", "\n");
  const auto begin = key.find(armour_begin);
  const auto end = key.find(armour_end);
  const auto label_end = begin == std::string::npos ? begin : key.find("PRIVATE KEY-----", begin);
  if (end == std::string::npos || label_end == std::string::npos || label_end + 16 > end) {
    throw not_a_private_key(key, origin);
  }
  const auto label_start = begin + armour_begin.size();
  const std::string label = key.substr(label_start, label_end + 16 - label_start);
  std::string body = key.substr(label_end + 16, end - label_end - 16);
  for (char& letter : body) letter = letter == '\n' || letter == '\t' || letter == '\r' ? ' ' : letter;
  Strings words = split(body, ' ');
  std::erase(words, "");

  // An encrypted PEM key has "Name: value" headers before its data.
  std::string headers;
  std::string data;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i].ends_with(':') && i + 1 < words.size()) {
      headers += words[i] + " " + words[i + 1] + "\n";
      ++i;
    } else {
      data += words[i];
    }
  }
  std::string repaired = std::string(armour_begin) + label + "\n" + headers + (headers.empty() ? "" : "\n");
  for (std::size_t at = 0; at < data.size(); at += 64) repaired += data.substr(at, 64) + "\n";
  return repaired + std::string(armour_end) + label + "\n";
}

SshKey load_private_key(std::string_view text, const std::optional<std::string>& passphrase,
                        const std::string& origin) {
  const std::string repaired = repair_key_text(text, origin);
  ssh_key key = nullptr;
  bool encrypted = false;
  if (ssh_pki_import_privkey_base64(repaired.c_str(), nullptr, decline_prompt, &encrypted, &key) == SSH_OK) {
    return SshKey(key);
  }
  if (!encrypted)
    throw Error(origin + " is damaged, or a kind of key that libssh cannot read", "paste it again, whole");
  if (!passphrase)
    throw Error(origin + " needs a passphrase", "put it in SLURM_BRIDGE_SSH_PASSPHRASE, or use ssh-agent");
  if (ssh_pki_import_privkey_base64(repaired.c_str(), passphrase->c_str(), nullptr, nullptr, &key) !=
      SSH_OK) {
    throw Error("the passphrase for " + origin + " is wrong", "check SLURM_BRIDGE_SSH_PASSPHRASE");
  }
  return SshKey(key);
}

SshKey load_named_key(const Endpoint& endpoint) {
  if (!endpoint.identity.empty()) {
    return load_private_key(read_file(endpoint.identity, 1 << 20), endpoint.passphrase, endpoint.identity);
  }
  return endpoint.key_text ? load_private_key(*endpoint.key_text, endpoint.passphrase, endpoint.key_variable)
                           : nullptr;
}

std::string export_private_key(const SshKey& key) {
  char* text = nullptr;
  if (ssh_pki_export_privkey_base64(key.get(), nullptr, nullptr, nullptr, &text) != SSH_OK) {
    throw Error("the key cannot be handed to OpenSSH", "load it into ssh-agent instead");
  }
  return Handle<char, ssh_string_free_char>(text).get();
}

std::string key_fingerprint(const SshKey& key) {
  unsigned char* hash = nullptr;
  std::size_t size = 0;
  if (ssh_get_publickey_hash(key.get(), SSH_PUBLICKEY_HASH_SHA256, &hash, &size) != SSH_OK) return "unknown";
  const Handle<char, ssh_string_free_char> text(
      ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size));
  ssh_clean_pubkey_hash(&hash);
  return text.get();
}

}  // namespace bridge
