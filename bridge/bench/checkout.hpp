#pragma once

#include "bridge/job/provenance.hpp"
#include "bridge/staging/stage.hpp"

namespace bridge::bench {

/// The files that a suite measures.
struct Checkout {
  /// Where the commands start.
  fs::path folder;
  /// The top of the git work tree, else `folder`.
  fs::path top;
  /// Names the commit that is checked out, even if the CI system names another.
  Provenance provenance;

  /// Uses the current folder, unless the suite file belongs to another project: cron starts in the home
  /// folder.
  static Checkout for_suite(const fs::path& suite_file);

  std::string subfolder() const;
  /// The id of the commit that a branch, tag or hash names.
  std::string resolve(const std::string& reference) const;
  /// The work tree, less `left_out` and any folder called bench-results.
  std::shared_ptr<const Stage> stage(const Strings& include, const std::vector<fs::path>& left_out) const;
  /// Writes the files of another commit, with those of its submodules, into an empty folder, and lists them.
  std::vector<StageEntry> export_commit(const std::string& commit, const fs::path& target, LfsMode lfs) const;
};

/// A digest of how the tracked files of a work tree differ from its commit; empty if they do not. Changes to
/// `left_out` do not count.
std::string uncommitted_changes(const fs::path& top, const std::vector<fs::path>& left_out);

inline constexpr const char* default_output_folder = "bench-results";

}  // namespace bridge::bench
