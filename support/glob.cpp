#include "support/glob.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <span>

namespace bridge {
namespace {

Strings path_parts(std::string_view path) {
  Strings parts = split(path, '/');
  std::erase_if(parts, [](const std::string& part) { return part.empty() || part == "."; });
  return parts;
}

bool parts_cover(std::span<const std::string> glob, std::span<const std::string> path) {
  if (glob.empty()) return true;
  if (path.empty()) return false;
  if (glob[0] == "**") return parts_cover(glob.subspan(1), path) || parts_cover(glob, path.subspan(1));
  const bool matches = glob[0] == path[0] || ::fnmatch(glob[0].c_str(), path[0].c_str(), 0) == 0;
  return matches && parts_cover(glob.subspan(1), path.subspan(1));
}

}  // namespace

bool glob_covers(std::string_view glob, std::string_view path) {
  return parts_cover(path_parts(glob), path_parts(path));
}

bool any_glob_covers(const Strings& globs, std::string_view path) {
  return std::ranges::any_of(globs, [&](const std::string& glob) { return glob_covers(glob, path); });
}

std::string glob_for_path(std::string_view path) {
  std::string glob;
  for (const char letter : path) {
    if (contains("*?[\\", {&letter, 1})) glob += '\\';
    glob += letter;
  }
  return glob;
}

}  // namespace bridge
