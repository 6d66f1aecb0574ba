#include "bridge/serve/github/api.hpp"

#include "bridge/serve/fields.hpp"

namespace bridge::serve {
namespace {

Strings watched_names(const GitHubSettings& settings) {
  Strings names = settings.repositories;
  names.push_back(settings.organization);
  return names;
}

}  // namespace

GitHubApi::GitHubApi(const GitHubSettings& settings)
    : client_("GitHub", "GITHUB_API_URL", "https://api.github.com", watched_names(settings)),
      credentials_(settings, client_) {}

void GitHubApi::check(const GitHubRequest& request, const HttpResponse& response) {
  if (response.status / 100 == 2) return;
  if (response.status == 401) {
    credentials_.forget();
    throw client_.refusal("take the token", response, credentials_.refusal_hint());
  }
  throw client_.refusal(request.action + " of " + split(request.scope, '/', 3).back(), response,
                        response.status / 100 == 3
                            ? "it has moved; give its new name in [serve.github]"
                            : "check the name, and that the token has the right '" + request.right + "'");
}

HttpResponse GitHubApi::call(const std::string& method, const GitHubRequest& request, const Json& body,
                             const std::set<long>& expected) {
  HttpResponse response =
      client_.send(method, request.scope + request.path, credentials_.headers(request.scope), body);
  if (!expected.contains(response.status)) check(request, response);
  return response;
}

Json GitHubApi::read_page(const GitHubRequest& request, const std::string& path, const std::string& key) {
  static const Strings fields = split(
      "workflow_runs jobs runners id name status labels created_at runner_name busy head_sha html_url "
      "run_attempt head_repository repository full_name actor login archived disabled",
      ' ');
  Json page = client_.cache().find(path);
  Strings headers = credentials_.headers(request.scope);
  const std::string etag = text_at(page, "etag");
  if (!etag.empty()) headers.push_back("If-None-Match: " + etag);
  const HttpResponse response = client_.send("GET", path, headers, nullptr);
  if (response.status == 304 && !etag.empty()) return page;
  check(request, response);

  const Json reply = parse_reply(response.body, fields);
  const std::string next = response.next_page();
  page = Json::object();
  page["items"] = key.empty() ? reply : field_at(reply, key);
  // The token goes nowhere but to the API.
  if (!page["items"].is_array() || (!next.empty() && !next.starts_with(url() + "/")))
    throw client_.malformed("reply when asked to " + request.action + " of " +
                            split(request.scope, '/', 3).back());
  page["next"] = next.empty() ? "" : next.substr(url().size());
  // A full last page stays the same when an item is added after it, so it is asked for anew each time.
  page["etag"] = next.empty() && page["items"].size() == 100 ? "" : response.header("etag");
  client_.cache().put(path, page);
  return page;
}

std::vector<Json> GitHubApi::list(const GitHubRequest& request, const std::string& key) {
  constexpr std::size_t most_pages = 200;
  std::vector<Json> items;
  std::set<std::string> visited;
  std::string path =
      request.scope + request.path + (contains(request.path, "?") ? "&" : "?") + "per_page=100";
  while (!path.empty()) {
    if (!visited.insert(path).second || visited.size() > most_pages)
      throw client_.malformed("list, whose pages never end");
    const Json page = read_page(request, path, key);
    for (const auto& item : field_at(page, "items")) items.push_back(item);
    path = text_at(page, "next");
  }
  return items;
}

}  // namespace bridge::serve
