#include "bridge/job/provenance.hpp"

#include "bridge/git/repository.hpp"
#include "support/error.hpp"
#include "support/json.hpp"

namespace bridge {
namespace {

std::string variable(const std::string& name) {
  return env_value(name).value_or("");
}

/// The fork that a GitHub event comes from; empty if it comes from none. With `must_name_head`, an event that
/// does not say counts as a fork's.
std::string fork_of_event(const fs::path& file, bool must_name_head) {
  const Json event = Json::parse(fs::exists(file) ? read_text(file, 64 << 20) : "", nullptr, false);
  const auto at = [&](const std::string& path) {
    const Json::json_pointer pointer(path);
    return event.is_object() && event.contains(pointer) ? event.at(pointer) : Json();
  };
  const auto name_at = [&](const std::string& repository) {
    const Json name = at(repository + "/full_name");
    return name.is_string() ? name.get<std::string>() : "";
  };
  const std::string head_path =
      at("/workflow_run").is_object() ? "/workflow_run/head_repository" : "/pull_request/head/repo";
  const std::string head = name_at(head_path);
  // A deleted fork has no name, and must not pass for the repository itself.
  const bool is_deleted = at("/pull_request/head").contains("repo");
  if (head.empty()) return must_name_head || is_deleted ? "a repository that the event does not name" : "";
  for (const auto& base :
       {name_at("/pull_request/base/repo"), name_at("/repository"), variable("GITHUB_REPOSITORY")}) {
    if (!base.empty()) return to_lower(head) == to_lower(base) ? "" : head;
  }
  return must_name_head || at(head_path + "/fork") == true ? head : "";
}

std::string fork_in_ci() {
  if (const auto event = env_value("GITHUB_EVENT_NAME")) {
    const bool may_be_foreign = event->starts_with("pull_request") || *event == "workflow_run";
    return may_be_foreign ? fork_of_event(variable("GITHUB_EVENT_PATH"), true) : "";
  }
  const std::string buildkite_head = bare_repository_url(variable("BUILDKITE_PULL_REQUEST_REPO"));
  if (!buildkite_head.empty() && buildkite_head != bare_repository_url(variable("BUILDKITE_REPO")))
    return buildkite_head;
  const std::string gitlab_head = variable("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH");
  return gitlab_head == variable("CI_MERGE_REQUEST_PROJECT_PATH") ? "" : gitlab_head;
}

std::string pull_request_in_ci() {
  const Strings ref = split(variable("GITHUB_REF"), '/');
  if (ref.size() == 4 && ref[1] == "pull") return ref[2];
  // For pull_request_target, the ref is the base's.
  const std::string event = variable("GITHUB_EVENT_PATH");
  if (variable("GITHUB_EVENT_NAME").starts_with("pull_request") && fs::exists(event)) {
    const Json json = Json::parse(read_text(event, 64 << 20), nullptr, false);
    const Json::json_pointer number("/pull_request/number");
    if (json.is_object() && json.contains(number)) return json.at(number).dump();
  }
  const std::string buildkite = variable("BUILDKITE_PULL_REQUEST");
  return parse_integer(buildkite) ? buildkite : variable("CI_MERGE_REQUEST_IID");
}

}  // namespace

Provenance detect_provenance(const fs::path& folder) {
  Provenance from;
  if (env_value("GITHUB_ACTIONS")) {
    const std::string home =
        env_value("GITHUB_SERVER_URL").value_or("https://github.com") + "/" + variable("GITHUB_REPOSITORY");
    from = {"github", bare_repository_url(home), variable("GITHUB_SHA"),
            env_value("GITHUB_HEAD_REF").value_or(variable("GITHUB_REF_NAME")),
            home + "/actions/runs/" + variable("GITHUB_RUN_ID")};
  } else if (env_value("BUILDKITE")) {
    from = {"buildkite", bare_repository_url(variable("BUILDKITE_REPO")), variable("BUILDKITE_COMMIT"),
            variable("BUILDKITE_BRANCH"), variable("BUILDKITE_BUILD_URL")};
  } else if (env_value("GITLAB_CI")) {
    from = {"gitlab", bare_repository_url(variable("CI_PROJECT_URL")), variable("CI_COMMIT_SHA"),
            variable("CI_COMMIT_REF_NAME"), env_value("CI_JOB_URL").value_or(variable("CI_PIPELINE_URL"))};
  }
  if (!from.ci.empty()) from.pull_request = pull_request_in_ci();
  if (!git_top_level(folder)) return from;
  const Strings head =
      split_lines(try_git(folder, {"rev-parse", "HEAD", "--abbrev-ref", "HEAD"}).value_or(""));
  if (head.size() == 2 && (from.commit.empty() || from.commit == "HEAD")) from.commit = head[0];
  if (head.size() == 2 && from.branch.empty() && head[1] != "HEAD") from.branch = head[1];
  if (from.repository.empty()) {
    from.repository = bare_repository_url(GitRepository::containing(folder).origin_url());
  }
  return from;
}

Variables context_variables(const Provenance& provenance) {
  // Listed by name: a pattern would let GITHUB_TOKEN through.
  static const std::map<std::string, std::string_view> context_names{
      {"GITHUB_",
       "ACTIONS ACTOR ACTOR_ID API_URL BASE_REF EVENT_NAME GRAPHQL_URL HEAD_REF JOB REF REF_NAME "
       "REF_PROTECTED "
       "REF_TYPE REPOSITORY REPOSITORY_ID REPOSITORY_OWNER REPOSITORY_OWNER_ID RETENTION_DAYS RUN_ATTEMPT "
       "RUN_ID "
       "RUN_NUMBER SERVER_URL SHA TRIGGERING_ACTOR WORKFLOW WORKFLOW_REF WORKFLOW_SHA"},
      {"BUILDKITE_",
       "BRANCH BUILD_ID BUILD_NUMBER BUILD_URL COMMIT JOB_ID LABEL PIPELINE_SLUG PULL_REQUEST TAG"},
      {"CI_", "COMMIT_REF_NAME COMMIT_SHA COMMIT_TAG JOB_ID JOB_NAME JOB_URL PIPELINE_ID PROJECT_PATH"}};
  Variables variables;
  if (!provenance.commit.empty()) variables["CI_COMMIT"] = provenance.commit;
  if (const auto value = env_value("CI")) variables["CI"] = *value;
  if (provenance.ci.empty()) return variables;
  for (const auto& [prefix, names] : context_names) {
    for (const auto& name : split(names, ' ')) {
      if (const auto value = env_value(prefix + name)) variables[prefix + name] = *value;
    }
  }
  return variables;
}

void refuse_fork(const std::optional<fs::path>& event_file) {
  std::string fork = fork_in_ci();
  if (fork.empty() && event_file) fork = fork_of_event(*event_file, false);
  if (fork.empty()) return;
  throw Error(
      "this is a pull request from a fork (" + fork + "), and its code would run as your cluster account",
      "review the change, then give --allow-fork");
}

}  // namespace bridge
