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

/// Makes one attempt to create or update the comment. Returns the response to its last request.
HttpResponse put_comment(GitHubClient& client, std::int64_t number, const std::string& marker,
                         const std::string& text) {
  const std::string comments = "/issues/" + std::to_string(number) + "/comments";
  Json body;
  body["body"] = marker + "\n" + text;
  Json comment;
  if (HttpResponse listed = client.find(comments, marker, comment); listed.status != 200) return listed;
  if (!comment.is_null()) {
    HttpResponse edited = client.request("PATCH", "/issues/comments/" + comment.at("id").dump(), body);
    if (edited.status != 404) return edited;
  }
  return client.request("POST", comments, body);
}

HttpResponse put_issue(GitHubClient& client, const Issue& issue) {
  const std::string marker = "<!-- slurm-bridge-alert:" + issue.id + " -->";
  Json body;
  body["body"] = marker + "\n" + issue.markdown;
  Json open;
  HttpResponse listed = client.find("/issues", marker, open);
  if (listed.status != 200) return listed;
  if (!open.is_null()) {
    if (issue.is_resolved) body["state"] = "closed";
    return client.request("PATCH", "/issues/" + open.at("number").dump(), body);
  }
  // Someone has closed it.
  if (issue.is_update) return listed;
  body["title"] = issue.title;
  return client.request("POST", "/issues", body);
}

/// Each try looks anew: a request that seemed to fail may have made what it should.
HttpResponse with_retries(const GitHubRepository& repository,
                          const std::function<HttpResponse(GitHubClient&)>& write) {
  GitHubClient client(repository);
  HttpResponse response;
  try {
    for (int attempt = 1; attempt <= github_attempts && response.is_passing_fault(); ++attempt) {
      pause_for(Seconds(attempt - 1));
      response = write(client);
    }
  } catch (const Json::exception&) {
    throw Error(repository.api_url + " does not answer as GitHub's API does", "check GITHUB_API_URL");
  }
  return response;
}

Error write_failure(const std::string& action, const GitHubRepository& repository,
                    const HttpResponse& response) {
  return Error("cannot " + action + ": " + GitHubClient::cause_of(response),
               response.is_passing_fault()
                   ? "check that " + repository.api_url + " can be reached"
                   : "check that GITHUB_TOKEN is valid and may write to this repository");
}

}  // namespace

std::optional<PullRequest> find_pull_request(std::optional<int> number) {
  const std::optional<std::int64_t> found = number ? *number : pull_request_number();
  if (!found) return std::nullopt;
  PullRequest pull_request{GitHubRepository::named("", "a pull-request comment"), *found};
  pull_request.repository.name = github_repository();
  return pull_request;
}

void post_comment(const PullRequest& pull_request, const Comparison& comparison, const std::string& title) {
  const std::string marker = "<!-- slurm-bridge:" + sha256_hex(title).substr(0, 16) + " -->";
  const std::string text = log::mask(comparison_markdown(comparison, title, comment_limit));
  const HttpResponse response = with_retries(pull_request.repository, [&](GitHubClient& client) {
    return put_comment(client, pull_request.number, marker, text);
  });
  const std::string place = fmt::format("{}#{}", pull_request.repository.name, pull_request.number);
  if (response.status / 100 == 2) return log::info("commented on {}", place);
  if (response.status == 403) {
    return log::warn("no comment on {}: the token is read-only; give the job 'pull-requests: write'", place);
  }
  throw write_failure("comment on " + place, pull_request.repository, response);
}

void post_issue(const GitHubRepository& repository, const Issue& issue) {
  const HttpResponse response =
      with_retries(repository, [&](GitHubClient& client) { return put_issue(client, issue); });
  if (response.status / 100 != 2)
    throw write_failure("write an issue in " + repository.name, repository, response);
}

void write_step_summary(const Comparison& comparison, const std::string& title) {
  constexpr std::size_t summary_limit = 900'000;
  if (const auto file = env_value("GITHUB_STEP_SUMMARY")) {
    append_file(*file, log::mask(comparison_markdown(comparison, title, summary_limit)) + "\n");
  }
}

}  // namespace bridge::results
