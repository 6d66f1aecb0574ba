#include "bridge/git/command.hpp"

#include "support/error.hpp"
#include "support/process.hpp"

namespace bridge {

Variables without_git_location(Variables variables) {
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}) variables.erase(name);
  return variables;
}

Output run_git(const fs::path& folder, const Strings& arguments, std::string_view input) {
  Strings command{"git", "-C", folder};
  append(command, arguments);
  const Variables variables = without_git_location(current_environment());
  Output output = run_process(command, {.environment = variables}, input);
  if (output.out.ends_with('\n')) output.out.pop_back();
  return output;
}

std::optional<std::string> try_git(const fs::path& folder, const Strings& arguments) {
  if (!find_program("git")) return std::nullopt;
  Output output = run_git(folder, arguments);
  return output.ok() ? std::optional(std::move(output.out)) : std::nullopt;
}

std::string git(const fs::path& folder, const Strings& arguments) {
  Output output = run_git(folder, arguments);
  if (output.ok()) return std::move(output.out);
  throw Error("git " + arguments.at(0) + " failed in " + folder.string() + ": " + output.err,
              "check that git works in that folder");
}

}  // namespace bridge
