#pragma once

#include "support/environment.hpp"
#include "support/text.hpp"

namespace bridge::results {

struct HttpResponse {
  /// 0 if no answer came; `body` then says why.
  long status = 0;
  /// By name in lower case.
  Variables headers;
  std::string body;
};

/// Follows no redirect. libcurl is loaded on the first call, so that no other command pays for it.
HttpResponse http_request(const std::string& method, const std::string& url, const Strings& headers,
                          const std::string& body);

}  // namespace bridge::results
