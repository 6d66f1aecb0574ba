#pragma once

#include "support/files.hpp"
#include "support/text.hpp"

namespace bridge {

struct WorkTreeFile {
  /// A nested repository is listed as one folder, without its files.
  std::string path;
  bool is_tracked = false;
};

/// The files below `folder` that git tracks or does not ignore, relative to `folder`.
std::vector<WorkTreeFile> list_work_tree(const fs::path& folder);
bool is_ignored_by_git(const fs::path& folder);
/// Whether any tracked file differs from HEAD.
bool has_uncommitted_changes(const fs::path& top);
/// How the tracked files differ from HEAD, apart from the paths in `left_out`. Empty outside a repository.
std::string uncommitted_diff(const fs::path& top, const Strings& left_out);

}  // namespace bridge
