#pragma once

#include "bridge/config/serve_settings.hpp"
#include "bridge/serve/api_client.hpp"

namespace bridge::serve {

/// The user's token, or the tokens of a GitHub App's installations, which last an hour.
class GitHubCredentials {
public:
  /// Throws if there is no token, or the App's key cannot be used.
  GitHubCredentials(const GitHubSettings& settings, ApiClient& client);

  /// For a request below `scope`: "/repos/OWNER/NAME" or "/orgs/NAME".
  Strings headers(const std::string& scope);
  /// After GitHub has refused a token: an App then gets new ones.
  void forget() { installations_.clear(); }
  std::string refusal_hint() const;

private:
  struct Installation {
    std::string token;
    UnixTime renew_at = 0;
  };

  std::string signed_app_token() const;
  std::string installation_token(const std::string& scope);

  const GitHubSettings& settings_;
  ApiClient& client_;
  /// By owner.
  std::map<std::string, Installation> installations_;
};

}  // namespace bridge::serve
