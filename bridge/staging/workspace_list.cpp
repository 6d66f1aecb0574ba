#include "bridge/staging/workspace_list.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/hash.hpp"
#include "transfer/gzip.hpp"

namespace bridge {

void WorkspaceList::add(const StageEntry& entry, std::string_view digest, std::string_view pack) {
  if (entry.path.find_first_of("\1\2") != std::string::npos) {
    throw Error("a workspace cannot hold " + printable(entry.path) + ": its name has a control character",
                "rename the file, or list it in .gitignore");
  }
  std::string path = entry.path;
  std::ranges::replace(path, '\n', '\2');
  if (entry.kind == StageEntry::Kind::folder) {
    path += '/';
  } else {
    lines_.append(path).append("\1").append(to_hex(digest.substr(0, 8))).append("\1").append(pack) += '\n';
  }
  // The node sorts the lines, and drops those that stand twice.
  path.resize(path.rfind('/') + 1);
  for (auto end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
    if (last_folder_.compare(0, end + 1, path, 0, end + 1) != 0) lines_.append(path, 0, end) += "\1d\1\n";
  }
  last_folder_ = std::move(path);
}

std::string WorkspaceList::encode() const {
  return gzip_member(lines_, 1);
}

}  // namespace bridge
