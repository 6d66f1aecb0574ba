#pragma once

#include "support/http.hpp"
#include "support/json.hpp"

namespace bridge::results {

inline constexpr int github_attempts = 4;

/// A repository on GitHub, and the way to write to it.
struct GitHubRepository {
  std::string api_url;
  /// "org/repo".
  std::string name;
  std::string token;

  /// With the token and the address from the environment. `purpose` is for the message if there is no token.
  static GitHubRepository named(std::string name, const std::string& purpose);
};

/// Finds and writes the comments and issues that are ours.
class GitHubClient {
public:
  explicit GitHubClient(GitHubRepository repository) : repository_(std::move(repository)) {}

  /// `path` is below the repository. Waits out a short rate limit.
  HttpResponse request(const std::string& method, const std::string& path, const Json& body = nullptr) const;
  /// Looks through a list for an item of ours whose body starts with `marker`, and leaves `found` null if
  /// there is none. Returns the response to its last request. Throws nlohmann's exceptions.
  HttpResponse find(const std::string& path, const std::string& marker, Json& found);
  /// What a response says of its failure.
  static std::string cause_of(const HttpResponse& response);

private:
  std::string url_of(const std::string& path) const;
  bool is_on_api(const std::string& url) const;
  HttpResponse send(const std::string& method, std::string url, const std::string& body = {}) const;
  bool is_ours(const Json& author);

  GitHubRepository repository_;
  std::optional<std::string> login_;
};

}  // namespace bridge::results
