#include "bridge/serve/gitlab/job.hpp"

#include "bridge/serve/fields.hpp"
#include "bridge/serve/service.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"

namespace bridge::serve {

GitLabJob GitLabJob::from_environment() {
  GitLabJob job;
  const auto file = env_value("JOB_RESPONSE_FILE");
  const Json response = file ? parse_reply(read_file(*file, 64 << 20)) : Json();
  if (file && id_of(response).empty())
    throw Error("GitLab Runner's " + *file + " does not describe a job", "check the runner's version");
  job.id_ = file ? id_of(response) : variable("CI_JOB_ID");
  if (parse_integer(job.id_).value_or(0) <= 0) {
    throw Error("this command is for GitLab Runner to call, and no job is described",
                "'slurm-bridge gitlab snippet' prints the lines for its config.toml");
  }
  job.secrets_ = {text_at(response, "token"), variable("CI_JOB_TOKEN")};
  for (const auto& item : field_at(response, "variables")) {
    job.first_values_.emplace(text_at(item, "key"), text_at(item, "value"));
    if (flag_at(item, "masked")) job.secrets_.push_back(text_at(item, "value"));
  }
  std::erase(job.secrets_, "");
  for (const auto& secret : job.secrets_) log::add_secret(secret);
  return job;
}

std::string GitLabJob::variable(const std::string& name) {
  return env_value("CUSTOM_ENV_" + name).value_or("");
}

std::string GitLabJob::predefined(const std::string& name) const {
  const auto found = first_values_.find(name);
  return found == first_values_.end() ? variable(name) : found->second;
}

std::string GitLabJob::run_id() const {
  return "gitlab-" + sha256_hex(predefined("CI_SERVER_URL")).substr(0, 6) + "-" + id_;
}

void GitLabJob::refuse_fork(const GitLabSettings& settings) const {
  const std::string head = predefined("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH");
  if (head.empty() || head == predefined("CI_MERGE_REQUEST_PROJECT_PATH")) return;
  if (!is_allowed(settings.allow_forks, head.substr(0, head.rfind('/')))) throw fork_refusal(head);
}

slurm::Options GitLabJob::options(const GitLabSettings& settings) {
  Strings names = settings.parameters_variables;
  names.emplace_back("SCHEDULER_PARAMETERS");
  for (const auto& name : names) {
    if (trim(variable(name)).empty()) continue;
    try {
      slurm::Options options = slurm::Options::parse(variable(name), name);
      for (const std::string option : {"array", "wrap", "requeue"}) {
        if (options.get(option))
          throw Error("--" + option + " in " + name + " cannot be used: the job's script runs once",
                      "remove it");
      }
      // The log belongs to GitLab.
      for (const char* option : {"output", "error", "input"}) options.take(option);
      return options;
    } catch (const Error& error) {
      throw Refusal(error.what(), error.hint());
    }
  }
  return {};
}

}  // namespace bridge::serve
