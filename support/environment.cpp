#include "support/environment.hpp"

#include <pwd.h>
#include <unistd.h>

#include "support/text.hpp"

namespace bridge {

std::optional<std::string> env_value(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

Variables current_environment() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.insert(split_once(*entry, '='));
  return variables;
}

std::filesystem::path home_folder() {
  if (const auto home = env_value("HOME")) return *home;
  const passwd* account = ::getpwuid(::getuid());
  return account != nullptr ? account->pw_dir : "/";
}

std::filesystem::path expand_home(const std::string& path) {
  return path.starts_with("~/") ? home_folder() / path.substr(2) : std::filesystem::path(path);
}

std::filesystem::path state_folder() {
  if (const auto folder = env_value("SLURM_BRIDGE_STATE_DIR")) return *folder;
  return env_value("XDG_STATE_HOME").value_or(home_folder() / ".local/state") + "/slurm-bridge";
}

std::filesystem::path own_executable() {
  return std::filesystem::read_symlink("/proc/self/exe");
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  if (contains(name, "/")) return name;
  const std::string path = env_value("PATH").value_or("") + ":/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";
  for (const auto& folder : split(path, ':')) {
    const auto candidate = std::filesystem::path(folder) / name;
    std::error_code ignored;
    if (!folder.empty() && ::access(candidate.c_str(), X_OK) == 0 && is_regular_file(candidate, ignored)) {
      return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace bridge
