#include "bridge/git/git.hpp"

#include <algorithm>

namespace bridge {

std::optional<fs::path> git_top_level(const fs::path& folder) {
  std::error_code unreadable;
  for (fs::path top = fs::weakly_canonical(fs::absolute(folder));; top = top.parent_path()) {
    if (exists(top / ".git/HEAD", unreadable) || is_regular_file(top / ".git", unreadable)) return top;
    if (top == top.root_path()) return std::nullopt;
  }
}

std::string without_credentials(std::string url) {
  const std::size_t scheme = url.find("://");
  if (scheme == std::string::npos || !url.starts_with("http")) return url;
  const std::size_t at = url.rfind('@', url.find('/', scheme + 3));
  if (at != std::string::npos) url.erase(scheme + 3, at - scheme - 2);
  return url.substr(0, url.find('?'));
}

std::string bare_repository_url(std::string_view url) {
  const auto scheme = url.find("://");
  std::string rest(scheme == std::string_view::npos ? url : url.substr(scheme + 3));
  if (const auto at = rest.rfind('@'); at != std::string::npos && !rest.starts_with('/'))
    rest.erase(0, at + 1);
  if (const auto colon = rest.find(':'); colon < rest.find('/')) {
    // A port in a URL; in "host:path", the start of the path.
    const auto path = scheme == std::string_view::npos ? colon + 1 : std::min(rest.find('/'), rest.size());
    rest = replace_all(rest.substr(0, colon) + "/" + rest.substr(path), "//", "/");
  }
  rest = rest.substr(0, rest.find('?'));
  while (rest.ends_with('/')) rest.pop_back();
  if (rest.ends_with(".git")) rest.resize(rest.size() - 4);
  return rest;
}

std::string default_project(const fs::path& folder) {
  const auto top = git_top_level(folder);
  const auto origin = top ? try_git(*top, {"config", "--get", "remote.origin.url"}) : std::nullopt;
  return origin ? bare_repository_url(*origin)
                : top.value_or(fs::weakly_canonical(fs::absolute(folder))).string();
}

}  // namespace bridge
