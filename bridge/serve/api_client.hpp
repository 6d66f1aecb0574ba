#pragma once

#include "bridge/serve/reply_cache.hpp"
#include "support/error.hpp"
#include "support/http.hpp"

namespace bridge::serve {

/// Sends JSON to one service, and keeps to its rate limits.
class ApiClient {
public:
  /// `service` is its name for messages. The address is in `variable`, else it is `default_url`.
  ApiClient(std::string service, const std::string& variable, const std::string& default_url,
            const Strings& sources);

  const std::string& url() const { return url_; }
  ReplyCache& cache() { return cache_; }
  /// After a request that got no answer, the rest of the pass sends none.
  void begin_pass() { outage_.clear(); }
  /// Throws during an outage and under a rate limit. Any other status is the caller's to judge.
  HttpResponse send(const std::string& method, const std::string& path, Strings headers, const Json& body);
  /// The error for a reply that the caller cannot use.
  Error refusal(const std::string& action, const HttpResponse& response, const std::string& hint) const;
  Error malformed(const std::string& what) const;

private:
  void check_rate_limit();

  std::string service_;
  std::string variable_;
  std::string url_;
  ReplyCache cache_;
  std::string outage_;
};

/// From the file, which is read each time so that the token can be replaced; without one, from the variable.
std::string read_token(const fs::path& file, const std::string& variable);

}  // namespace bridge::serve
