#include "bridge/job/provenance.hpp"

#include "bridge/git/git.hpp"
#include "support/error.hpp"
#include "support/json.hpp"

namespace bridge {
namespace {

std::string variable(const std::string& name) {
  return env_value(name).value_or("");
}

/// The fork that this GitHub run is for; empty if it is for none.
std::string github_fork() {
  const std::string event_name = variable("GITHUB_EVENT_NAME");
  if (!event_name.starts_with("pull_request") && event_name != "workflow_run") return {};
  const std::string path = variable("GITHUB_EVENT_PATH");
  const Json event = Json::parse(fs::exists(path) ? read_text(path, 64 << 20) : "", nullptr, false);
  const auto text_at = [&](const char* pointer) {
    const Json::json_pointer at(pointer);
    return event.is_object() && event.contains(at) && event.at(at).is_string()
               ? event.at(at).get<std::string>()
               : "";
  };
  const std::string head = text_at(event_name == "workflow_run" ? "/workflow_run/head_repository/full_name"
                                                                : "/pull_request/head/repo/full_name");
  // A deleted fork has no name, and must not pass for the repository itself.
  if (head.empty()) return "a repository that the event does not name";
  std::string base = text_at("/pull_request/base/repo/full_name");
  if (base.empty()) base = variable("GITHUB_REPOSITORY");
  return to_lower(head) == to_lower(base) ? "" : head;
}

std::string fork_in_ci() {
  if (env_value("GITHUB_EVENT_NAME")) return github_fork();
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
    from.repository =
        bare_repository_url(try_git(folder, {"config", "--get", "remote.origin.url"}).value_or(""));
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

void refuse_fork() {
  refuse_fork(fork_in_ci());
}

void refuse_fork(const std::string& fork) {
  if (fork.empty()) return;
  throw Error(
      "this is a pull request from a fork (" + fork + "), and its code would run as your cluster account",
      "review the change, then give --allow-fork");
}

}  // namespace bridge
