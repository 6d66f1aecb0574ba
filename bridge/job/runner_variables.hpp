#pragma once

#include "support/environment.hpp"
#include "support/text.hpp"

/// The only way by which a variable of the runner reaches a job: the user names it.
namespace bridge {

/// `asker` is the flag or key that names it, for messages.
std::string runner_variable(const std::string& asker, const std::string& name);
void check_secret_name(const std::string& asker, const std::string& name);
/// From now on the values are masked in the bridge's own messages.
Variables runner_secrets(const std::string& asker, const Strings& names);

}  // namespace bridge
