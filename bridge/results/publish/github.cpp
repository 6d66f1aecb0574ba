#include "bridge/results/publish/github.hpp"

#include <algorithm>

#include "bridge/results/compare/comparison_output.hpp"
#include "support/hash.hpp"
#include "support/http.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"

namespace bridge::results {
namespace {

constexpr int github_attempts = 4;

std::optional<std::int64_t> pull_request_number() {
  if (const auto event_file = env_value("GITHUB_EVENT_PATH"); event_file && fs::exists(*event_file)) {
    const Json event = Json::parse(read_file(*event_file), nullptr, false);
    for (const char* place : {"/pull_request/number", "/workflow_run/pull_requests/0/number"}) {
      const Json::json_pointer pointer(place);
      if (event.contains(pointer) && event[pointer].is_number()) return event[pointer].get<std::int64_t>();
    }
  }
  const Strings ref = split(env_value("GITHUB_REF").value_or(""), '/');
  if (ref.size() > 2 && ref[1] == "pull") return parse_integer(ref[2]);
  return parse_integer(env_value("BUILDKITE_PULL_REQUEST").value_or(""));
}

std::string github_repository() {
  if (const auto name = env_value("GITHUB_REPOSITORY")) return *name;
  const Strings parts = split(replace_all(env_value("BUILDKITE_REPO").value_or(""), ":", "/"), '/');
  if (parts.size() < 3)
    throw Error("the pull request's repository is not known", "set GITHUB_REPOSITORY to OWNER/NAME");
  const std::string name = parts[parts.size() - 2] + "/" + parts.back();
  return name.ends_with(".git") ? name.substr(0, name.size() - 4) : name;
}

class CommentThread {
public:
  explicit CommentThread(const PullRequest& pull_request)
      : pull_request_(pull_request),
        issues_(pull_request.api_url + "/repos/" + pull_request.repository + "/issues/") {}

  /// Makes one attempt to create or update the comment. Returns the response to its last request.
  HttpResponse put(const std::string& marker, const std::string& text) {
    const std::string comments = issues_ + std::to_string(pull_request_.number) + "/comments";
    const std::string body = dump_json({{"body", marker + "\n" + text}});
    for (std::string page = comments + "?per_page=100"; !page.empty();) {
      HttpResponse listed = request("GET", page);
      if (listed.status != 200) return listed;
      for (const auto& comment : Json::parse(listed.body)) {
        const Json& old_text = comment.at("body");
        if (!old_text.is_string() || !old_text.get<std::string>().starts_with(marker) ||
            !is_ours(comment.at("user")))
          continue;
        HttpResponse edited = request("PATCH", issues_ + "comments/" + comment.at("id").dump(), body);
        if (edited.status != 404) return edited;
      }
      page = is_on_api(listed.next_page()) ? listed.next_page() : "";
    }
    return request("POST", comments, body);
  }

private:
  /// The token goes to no other server, whatever a link or a redirect says.
  bool is_on_api(const std::string& url) const { return url.starts_with(pull_request_.api_url + "/"); }

  HttpResponse request(const std::string& method, std::string url, const std::string& body = {}) const {
    constexpr Seconds longest_wait(120);
    const Strings headers{"Authorization: Bearer " + pull_request_.token,
                          "Accept: application/vnd.github+json",
                          "X-GitHub-Api-Version: 2022-11-28",
                          "Content-Type: application/json",
                          "User-Agent: slurm-bridge",
                          "Expect:"};
    for (int attempt = 1;; ++attempt) {
      HttpResponse response = http_request(method, url, headers, body);
      const auto wait = response.rate_limit_wait();
      if (wait && (*wait > longest_wait || attempt == github_attempts)) {
        throw Error("GitHub's rate limit holds the comment back for " + format_duration(*wait),
                    "run the step again then");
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

  /// Checks the author, because anyone can paste the marker into a comment. An app's token cannot look up its
  /// own account.
  bool is_ours(const Json& author) {
    if (!author.is_object()) return false;
    if (!login_) {
      const HttpResponse user = request("GET", pull_request_.api_url + "/user");
      login_ = user.status == 200 ? Json::parse(user.body).value("login", "") : "";
    }
    return login_->empty() ? author.value("type", "") == "Bot" : author.value("login", "") == *login_;
  }

  const PullRequest& pull_request_;
  std::string issues_;
  std::optional<std::string> login_;
};

}  // namespace

std::optional<PullRequest> find_pull_request(std::optional<int> number) {
  const std::optional<std::int64_t> found = number ? *number : pull_request_number();
  if (!found) return std::nullopt;
  const std::string token(trim(env_value("GITHUB_TOKEN").value_or(env_value("GH_TOKEN").value_or(""))));
  if (token.empty()) {
    throw Error("a pull-request comment needs a token",
                "set GITHUB_TOKEN to one that may write to pull requests");
  }
  log::add_secret(token);
  std::string api_url = env_value("GITHUB_API_URL").value_or("https://api.github.com");
  if (api_url.ends_with('/')) api_url.pop_back();
  return PullRequest{api_url, github_repository(), *found, token};
}

void post_comment(const PullRequest& pull_request, const Comparison& comparison, const std::string& title) {
  const std::string marker = "<!-- slurm-bridge:" + sha256_hex(title).substr(0, 16) + " -->";
  const std::string text = log::mask(comparison_markdown(comparison, title, comment_limit));
  CommentThread thread(pull_request);
  HttpResponse response;
  try {
    // Each try lists the comments anew: a request that seemed to fail may have made one.
    for (int attempt = 1; attempt <= github_attempts && response.is_passing_fault(); ++attempt) {
      pause_for(Seconds(attempt - 1));
      response = thread.put(marker, text);
    }
  } catch (const Json::exception&) {
    throw Error(pull_request.api_url + " does not answer as GitHub's API does", "check GITHUB_API_URL");
  }
  const std::string place = fmt::format("{}#{}", pull_request.repository, pull_request.number);
  if (response.status / 100 == 2) return log::info("commented on {}", place);
  if (response.status == 403) {
    return log::warn("no comment on {}: the token is read-only; give the job 'pull-requests: write'", place);
  }
  const Json answer = Json::parse(response.body, nullptr, false);
  const std::string cause = answer.is_object() ? answer.value("message", "") : response.body.substr(0, 200);
  throw Error(fmt::format("cannot comment on {}: {}{}", place, cause,
                          response.status == 0 ? "" : fmt::format(" (HTTP {})", response.status)),
              response.is_passing_fault() ? "check that " + pull_request.api_url + " can be reached"
                                          : "check that GITHUB_TOKEN is valid and can see this repository");
}

void write_step_summary(const Comparison& comparison, const std::string& title) {
  constexpr std::size_t summary_limit = 900'000;
  if (const auto file = env_value("GITHUB_STEP_SUMMARY")) {
    append_file(*file, log::mask(comparison_markdown(comparison, title, summary_limit)) + "\n");
  }
}

}  // namespace bridge::results
