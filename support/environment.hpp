#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace bridge {

using Variables = std::map<std::string, std::string>;

/// A variable's value; an empty one counts as unset, as CI systems set unused inputs to "".
std::optional<std::string> env_value(const std::string& name);
Variables current_environment();
/// `$HOME`, else the account's entry: cron and `env -i` may set nothing.
std::filesystem::path home_folder();
/// A path with a leading "~/" replaced.
std::filesystem::path expand_home(const std::string& path);
/// Where history and locks are kept: `$SLURM_BRIDGE_STATE_DIR`, else `$XDG_STATE_HOME/slurm-bridge`.
std::filesystem::path state_folder();
std::filesystem::path own_executable();
/// A program on the `PATH`, or in the system's usual folders.
std::optional<std::filesystem::path> find_program(const std::string& name);

}  // namespace bridge
