#include "bridge/results/publish/github_client.hpp"

#include "support/log.hpp"
#include "support/signals.hpp"

namespace bridge::results {

GitHubRepository GitHubRepository::named(std::string name, const std::string& purpose) {
  const std::string token(trim(env_value("GITHUB_TOKEN").value_or(env_value("GH_TOKEN").value_or(""))));
  if (token.empty()) throw Error(purpose + " needs a token", "set GITHUB_TOKEN to one that may write it");
  log::add_secret(token);
  std::string api_url = env_value("GITHUB_API_URL").value_or("https://api.github.com");
  if (api_url.ends_with('/')) api_url.pop_back();
  return {api_url, std::move(name), token};
}

std::string GitHubClient::url_of(const std::string& path) const {
  return repository_.api_url + "/repos/" + repository_.name + path;
}

/// The token goes to no other server, whatever a link or a redirect says.
bool GitHubClient::is_on_api(const std::string& url) const {
  return url.starts_with(repository_.api_url + "/");
}

HttpResponse GitHubClient::send(const std::string& method, std::string url, const std::string& body) const {
  constexpr Seconds longest_wait(120);
  const Strings headers{"Authorization: Bearer " + repository_.token,
                        "Accept: application/vnd.github+json",
                        "X-GitHub-Api-Version: 2022-11-28",
                        "Content-Type: application/json",
                        "User-Agent: slurm-bridge",
                        "Expect:"};
  for (int attempt = 1;; ++attempt) {
    HttpResponse response = http_request(method, url, headers, body);
    const auto wait = response.rate_limit_wait();
    if (wait && (*wait > longest_wait || attempt == github_attempts)) {
      throw Error("GitHub's rate limit holds the request back for " + format_duration(*wait),
                  "run the command again then");
    }
    if (wait) {
      log::info("GitHub's rate limit: waiting {}", format_duration(*wait));
      pause_for(*wait);
    } else if (response.status / 100 == 3 && is_on_api(response.header("location")) &&
               attempt < github_attempts) {
      url = response.header("location");
    } else {
      return response;
    }
  }
}

HttpResponse GitHubClient::request(const std::string& method, const std::string& path,
                                   const Json& body) const {
  return send(method, url_of(path), body.is_null() ? "" : dump_json(body));
}

/// Anyone can paste the marker into a text of their own. An app's token cannot look up its own account.
bool GitHubClient::is_ours(const Json& author) {
  if (!author.is_object()) return false;
  if (!login_) {
    const HttpResponse user = send("GET", repository_.api_url + "/user");
    login_ = user.status == 200 ? Json::parse(user.body).value("login", "") : "";
  }
  return login_->empty() ? author.value("type", "") == "Bot" : author.value("login", "") == *login_;
}

HttpResponse GitHubClient::find(const std::string& path, const std::string& marker, Json& found) {
  for (std::string page = url_of(path) + "?per_page=100";;) {
    HttpResponse listed = send("GET", page);
    if (listed.status != 200) return listed;
    for (const auto& item : Json::parse(listed.body)) {
      const Json& text = item.at("body");
      if (!text.is_string() || !text.get<std::string>().starts_with(marker) || !is_ours(item.at("user")))
        continue;
      found = item;
      return listed;
    }
    page = listed.next_page();
    if (!is_on_api(page)) return listed;
  }
}

std::string GitHubClient::cause_of(const HttpResponse& response) {
  const Json answer = Json::parse(response.body, nullptr, false);
  const bool has_message = answer.contains("message") && answer["message"].is_string();
  return (has_message ? answer["message"].get<std::string>() : response.body.substr(0, 200)) +
         (response.status == 0 ? "" : fmt::format(" (HTTP {})", response.status));
}

}  // namespace bridge::results
