#include "bridge/serve/api_client.hpp"

#include <algorithm>

#include "bridge/serve/fields.hpp"
#include "bridge/serve/service.hpp"
#include "support/log.hpp"

namespace bridge::serve {
namespace {

constexpr const char* later_hint = "the next pass tries again, and the jobs that Slurm has go on";

std::string api_address(const std::string& variable, const std::string& default_url) {
  std::string url(trim(env_value(variable).value_or(default_url)));
  while (url.ends_with('/')) url.pop_back();
  if (!url.starts_with("https://") && !url.starts_with("http://"))
    throw Error("$" + variable + " is not an address: " + url, "write it as " + default_url);
  return url;
}

}  // namespace

ApiClient::ApiClient(std::string service, const std::string& variable, const std::string& default_url,
                     const Strings& sources)
    : service_(std::move(service)),
      variable_(variable),
      url_(api_address(variable, default_url)),
      cache_(url_ + " " + join(sources, " ")) {}

void ApiClient::check_rate_limit() {
  const UnixTime until = number_at(cache_.find("rate limit"), "until");
  if (until > unix_now()) {
    throw Error(service_ + "'s rate limit allows no request until " + format_utc(until),
                "new jobs wait until then; if this happens often, raise poll or watch less");
  }
}

HttpResponse ApiClient::send(const std::string& method, const std::string& path, Strings headers,
                             const Json& body) {
  if (!outage_.empty()) throw Error(outage_, later_hint);
  check_rate_limit();
  append(headers, {"User-Agent: slurm-bridge", "Content-Type: application/json"});
  HttpResponse response =
      http_request(method, url_ + path, headers, body.is_null() ? "" : dump_json(body, -1));
  log::debug("{} {}: {}", method, path, response.status);
  if (response.status == 0) {
    outage_ = "cannot reach " + service_ + " at " + url_ + ": " + response.body;
    throw Error(outage_, later_hint);
  }
  if (response.is_passing_fault())
    throw Error(fmt::format("{} has a fault of its own (status {})", service_, response.status), later_hint);
  if (const auto wait = response.rate_limit_wait()) {
    Json limit;
    limit["until"] = unix_now() + std::clamp<std::int64_t>(wait->count(), 0, 3600) + 1;
    cache_.put("rate limit", limit);
    check_rate_limit();
  }
  return response;
}

Error ApiClient::refusal(const std::string& action, const HttpResponse& response,
                         const std::string& hint) const {
  const std::string message = text_at(parse_reply(response.body), "message");
  return Error(fmt::format("{} refused to {} (status {}){}", service_, action, response.status,
                           message.empty() ? "" : ": " + short_line(message, 300)),
               hint);
}

Error ApiClient::malformed(const std::string& what) const {
  return Error(service_ + " sent a malformed " + what,
               "the other jobs go on; if it lasts, check $" + variable_ + " and any proxy in between");
}

std::string read_token(const fs::path& file, const std::string& variable) {
  const std::string token(trim(file.empty() ? env_value(variable).value_or("") : read_text(file, 1 << 16)));
  const std::string origin = file.empty() ? "$" + variable : file.string();
  if (token.empty())
    throw Error("there is no token in " + origin, "set " + variable + ", or name a token-file that holds it");
  if (!std::ranges::all_of(token, [](unsigned char letter) { return std::isgraph(letter) != 0; }))
    throw Error(origin + " holds more than a token", "it must be the token alone, on one line");
  if (log::mask(token) != "***") log::add_secret(token);
  return token;
}

}  // namespace bridge::serve
