#pragma once

#include <atomic>
#include <future>
#include <memory>

#include "support/files.hpp"
#include "support/text.hpp"

namespace bridge {

struct StageEntry {
  enum class Kind { file, link, folder };
  /// Within the working folder.
  std::string path;
  fs::path source;
  Kind kind = Kind::file;
  unsigned mode = 0644;
  std::uint64_t size = 0;
  /// False for what git does not track.
  bool tracked = true;
  /// Differs after any change to the file. Empty if the last change is so recent that the next might not
  /// show.
  std::string stamp;
};

/// What is sent for a file that is a Git LFS pointer.
enum class LfsMode {
  as_it_is,
  /// Its content if the repository has that, else the pointer, with a warning.
  if_stored,
  /// Its content, which is downloaded if need be.
  download,
};

/// Passes a file's content to `sink`, if there is one, and returns the entry's digest.
std::string read_stage_entry(const StageEntry& entry, const Sink& sink);

/// `path` within `top`, with links resolved; nothing if it lies outside.
std::optional<std::string> path_within(const fs::path& top, const fs::path& path);

/// Files for a job's working folder. They must stay as they are until the job has been submitted.
class Stage {
public:
  struct Selection {
    /// Ignored files to add.
    Strings include;
    /// Globs of paths to leave out.
    Strings exclude;
    /// Files and folders to leave out, if they lie inside; absolute, or relative to the current folder.
    std::vector<fs::path> left_out;
    /// Nothing but `include`.
    bool is_only_included = false;
    LfsMode lfs = LfsMode::if_stored;
  };

  /// In git, the tracked and unignored files below `folder`, submodules too; elsewhere, all of them.
  static std::shared_ptr<const Stage> of_work_tree(const fs::path& folder, const Selection& selection);
  /// A file, or a folder with all that is in it, under the name `path` ("." for the top). Stages of one
  /// `series` are sent as changes to each other.
  static std::shared_ptr<const Stage> of_path(const fs::path& source, const std::string& path,
                                              const std::string& series);

  static constexpr std::size_t digest_size = 12;

  /// The digests of a `work_tree` are remembered between runs.
  Stage(std::vector<StageEntry> entries, std::string series, fs::path work_tree = {});
  ~Stage();

  const std::vector<StageEntry>& entries() const { return entries_; }
  const std::string& series() const { return series_; }
  std::uint64_t total_size() const { return total_size_; }
  /// For each entry, a digest of its path, mode and content.
  const Strings& digests() const;
  /// Computes them in the background.
  void start_digests() const;

private:
  std::vector<StageEntry> entries_;
  std::string series_;
  fs::path work_tree_;
  std::uint64_t total_size_ = 0;
  std::atomic<bool> abandoned_ = false;
  mutable std::shared_future<Strings> digests_;
};

}  // namespace bridge
