#include "bridge/job/runner_variables.hpp"

#include "support/error.hpp"
#include "support/log.hpp"
#include "support/shell.hpp"

namespace bridge {
namespace {

void refuse_own_variable(const std::string& asker, const std::string& name) {
  if (!name.starts_with("SLURM_BRIDGE_")) return;
  throw Error(fmt::format("{} {}: the bridge's own variables never reach a job", asker, name),
              "copy it to another name");
}

}  // namespace

std::string runner_variable(const std::string& asker, const std::string& name) {
  refuse_own_variable(asker, name);
  const char* value = std::getenv(name.c_str());
  if (value == nullptr)
    throw Error(fmt::format("{} {}: that variable is not set", asker, name), "export it first");
  return value;
}

void check_secret_name(const std::string& asker, const std::string& name) {
  // What stands here in place of a name may be the secret itself, so it is not repeated.
  if (!is_variable_name(name)) {
    throw Error(asker + " takes a name only: a value that is written out is no secret",
                "export the value as a variable, and give its name");
  }
  refuse_own_variable(asker, name);
}

Variables runner_secrets(const std::string& asker, const Strings& names) {
  Variables secrets;
  for (const auto& name : names) {
    check_secret_name(asker, name);
    log::add_secret(secrets[name] = runner_variable(asker, name));
  }
  return secrets;
}

}  // namespace bridge
