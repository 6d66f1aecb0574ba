#pragma once

#include <set>

#include "bridge/serve/github/credentials.hpp"

namespace bridge::serve {

/// A request to GitHub's REST API.
struct GitHubRequest {
  /// "/repos/OWNER/NAME" or "/orgs/NAME".
  std::string scope;
  /// Below the scope.
  std::string path;
  /// For messages: what it does, and the right that it needs.
  std::string action;
  std::string right;
};

class GitHubApi {
public:
  explicit GitHubApi(const GitHubSettings& settings);
  GitHubApi(const GitHubApi&) = delete;

  ApiClient& client() { return client_; }
  const std::string& url() const { return client_.url(); }
  /// Throws unless the status is a success or among `expected`.
  HttpResponse call(const std::string& method, const GitHubRequest& request, const Json& body = nullptr,
                    const std::set<long>& expected = {});
  /// The items of all pages, from the field `key` if there is one, with only the fields that `serve` reads. A
  /// page that has not changed costs no quota.
  std::vector<Json> list(const GitHubRequest& request, const std::string& key);

private:
  void check(const GitHubRequest& request, const HttpResponse& response);
  Json read_page(const GitHubRequest& request, const std::string& path, const std::string& key);

  ApiClient client_;
  GitHubCredentials credentials_;
};

}  // namespace bridge::serve
