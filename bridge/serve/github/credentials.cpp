#include "bridge/serve/github/credentials.hpp"

#include <openssl/evp.h>
#include <openssl/pem.h>

#include "bridge/serve/fields.hpp"
#include "support/handle.hpp"
#include "support/hash.hpp"

namespace bridge::serve {
namespace {

std::string base64_url(std::string_view bytes) {
  std::string text = replace_all(replace_all(encode_base64(bytes), "+", "-"), "/", "_");
  std::erase_if(text, [](char letter) { return letter == '=' || letter == '\n'; });
  return text;
}

std::string sign_rs256(const std::string& message, const fs::path& key_file) {
  const std::string pem = read_text(key_file, 1 << 16);
  const Handle<BIO, BIO_free> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  const auto no_passphrase = [](char* /*buffer*/, int /*size*/, int /*writes*/, void* /*data*/) {
    return -1;
  };
  const Handle<EVP_PKEY, EVP_PKEY_free> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, no_passphrase, nullptr));
  const Handle<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::string signature(2048, '\0');
  std::size_t size = signature.size();
  if (!key || EVP_PKEY_base_id(key.get()) != EVP_PKEY_RSA ||
      EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(message.data()), message.size()) != 1) {
    throw Error(key_file.string() + " is not an RSA private key without a passphrase",
                "give as app-key the .pem file from the App's settings");
  }
  return signature.substr(0, size);
}

Strings headers_with(const std::string& token) {
  return {"Authorization: Bearer " + token, "Accept: application/vnd.github+json",
          "X-GitHub-Api-Version: 2022-11-28"};
}

}  // namespace

GitHubCredentials::GitHubCredentials(const GitHubSettings& settings, ApiClient& client)
    : settings_(settings), client_(client) {
  if (settings_.app_key.empty())
    read_token(settings_.token_file, "GITHUB_TOKEN");
  else
    signed_app_token();
}

std::string GitHubCredentials::signed_app_token() const {
  Json claims;
  // GitHub allows ten minutes, and its clock may differ from ours either way.
  claims["iat"] = unix_now() - 60;
  claims["exp"] = unix_now() + 480;
  claims["iss"] = settings_.app_id;
  const std::string message =
      base64_url(R"({"alg":"RS256","typ":"JWT"})") + "." + base64_url(dump_json(claims, -1));
  return message + "." + base64_url(sign_rs256(message, settings_.app_key));
}

std::string GitHubCredentials::installation_token(const std::string& scope) {
  constexpr UnixTime token_use = 50 * 60;
  const std::string owner = to_lower(split(scope, '/').at(2));
  Installation& installation = installations_[owner];
  if (unix_now() < installation.renew_at) return installation.token;

  const Strings as_app = headers_with(signed_app_token());
  const HttpResponse found = client_.send("GET", scope + "/installation", as_app, nullptr);
  if (found.status != 200) {
    throw client_.refusal("find the App on " + owner, found,
                          found.status == 401 ? refusal_hint() : "install the App there");
  }
  const std::string id = id_of(parse_reply(found.body));
  if (id.empty()) throw client_.malformed("installation");
  const HttpResponse made =
      client_.send("POST", "/app/installations/" + id + "/access_tokens", as_app, nullptr);
  if (made.status != 201) throw client_.refusal("make a token for the App", made, refusal_hint());
  const std::string token = text_at(parse_reply(made.body), "token");
  if (token.empty() || token.find_first_of("\r\n") != std::string::npos) throw client_.malformed("token");
  installation.token = token;
  installation.renew_at = unix_now() + token_use;
  return token;
}

Strings GitHubCredentials::headers(const std::string& scope) {
  return headers_with(settings_.app_key.empty() ? read_token(settings_.token_file, "GITHUB_TOKEN")
                                                : installation_token(scope));
}

std::string GitHubCredentials::refusal_hint() const {
  if (!settings_.app_key.empty()) return "check app-id, app-key and this machine's clock";
  return "it may have expired or been revoked; " +
         (settings_.token_file.empty() ? "start again with a new one in GITHUB_TOKEN"
                                       : "write a new one into " + settings_.token_file.string());
}

}  // namespace bridge::serve
