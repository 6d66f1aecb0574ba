#include "bridge/git/work_tree.hpp"

#include "bridge/git/command.hpp"

namespace bridge {

std::vector<WorkTreeFile> list_work_tree(const fs::path& folder) {
  const std::string listing =
      git(folder, {"ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"});
  std::vector<WorkTreeFile> files;
  for (auto& line : split_records(listing, '\0')) {
    if (line.ends_with('/')) line.pop_back();
    files.push_back({line.substr(2), line[0] != '?'});
  }
  return files;
}

bool is_ignored_by_git(const fs::path& folder) {
  return try_git(folder, {"check-ignore", "--quiet", "."}).has_value();
}

bool has_uncommitted_changes(const fs::path& top) {
  return !git(top, {"status", "--porcelain", "--untracked-files=no"}).empty();
}

std::string uncommitted_diff(const fs::path& top, const Strings& left_out) {
  Strings command{"--no-optional-locks", "diff", "--no-ext-diff", "--no-textconv", "--no-color"};
  append(command, {"--full-index", "--ignore-submodules=untracked", "HEAD", "--", "."});
  for (const auto& path : left_out) command.push_back(":(exclude,literal)" + path);
  return try_git(top, command).value_or("");
}

}  // namespace bridge
