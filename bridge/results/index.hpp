#pragma once

#include <map>

#include "bridge/results/decisions.hpp"
#include "support/environment.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/lock.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace bridge::results {

inline constexpr const char* index_file_name = "slurm-bridge-index.json";
inline constexpr const char* conclusions_file_name = "slurm-bridge-conclusions.json";
/// Where `bench` keeps what it measured with uncommitted changes, apart from the history.
inline constexpr const char* uncommitted_folder_name = "uncommitted";

struct Commit {
  std::string id;
  UnixTime time = 0;
  std::string subject;
  /// "github.com/org/repo".
  std::string repository;
  /// The beginnings of the ids of some ancestors: enough to order commits without git.
  Strings ancestors;
};

/// One result file and where it comes from.
struct IndexEntry {
  /// Relative to the index. Empty for a job that failed and left nothing.
  std::string file;
  /// The name of its "latest" copy, which always holds the newest commit's result. It also links the same
  /// file across commits.
  std::string series;
  std::string commit;
  std::string suite;
  /// The matrix cell in words, and by key.
  std::string system;
  Variables cell;
  /// The entries of one job share these two.
  std::string run_id;
  std::string job_id;
  std::string node;
  std::string gpu;
  std::string driver;
  Strings slurm_options;
  /// 0 in an entry that was rebuilt from the file's name.
  UnixTime measured_at = 0;
  /// Why the job failed; empty if it did not.
  std::string failure;
  /// Kept for the user's own tools, and never read.
  bool opaque = false;
  /// The cluster's name. Each site has its own series of results. See `first_sites` for an entry without one.
  std::string site;
  /// The work tree differed from the commit.
  bool uncommitted = false;
  /// What the node was like: see `read_machine_facts`. A fact that could not be had is left out.
  Variables machine;
  /// The last lines of a failed job's log.
  std::string log_end;
};

/// For each suite, the site that measured it first. Entries that name no site belong to that one.
std::map<std::string, std::string> first_sites(const std::vector<IndexEntry>& entries);

class DamagedIndex : public Error {
public:
  using Error::Error;
};

/// The provenance and order of the results in a folder.
class Index {
public:
  /// Gives an empty index if there is no file, and refuses a newer format. If `file` is a downloaded copy,
  /// `origin` is the name for messages.
  static Index load(const fs::path& file, std::string origin = {});
  void save(const fs::path& file) const;

  /// Replaces the entry for the same file, gzipped or not, unless that one is newer.
  void add(IndexEntry entry);
  void add(Commit commit);
  void add(Decision decision);
  void merge(const Index& other);
  void remove(const IndexEntry& entry);
  /// Whether this has the entry, or a newer one in its place.
  bool covers(const IndexEntry& entry) const;
  bool has_newer(const IndexEntry& entry) const;
  /// The entry for the same file, gzipped or not.
  const IndexEntry* find(const IndexEntry& entry) const;
  const IndexEntry* find_file(const std::string& file) const { return find({.file = file}); }
  const Commit* find_commit(const std::string& id) const;
  const std::map<std::string, Commit>& commits() const { return commits_; }
  /// Oldest first, with those that have been undone and the undos.
  const std::vector<Decision>& all_decisions() const { return decisions_; }
  bool has_decision(const std::string& id) const;
  Decisions decisions() const;

  /// Oldest first: by ancestry, else by commit time, and within a commit by the time of measurement.
  std::vector<IndexEntry> ordered() const;

private:
  std::map<std::string, IndexEntry> entries_;
  std::map<std::string, Commit> commits_;
  std::vector<Decision> decisions_;
};

/// Held while the index of a history is changed.
FileLock lock_index(const fs::path& folder);
/// Describes a commit by asking git in `folder`. Its ancestors include the nearest one that `index` has. If
/// git does not know the commit, only the id is set.
Commit describe_commit(const fs::path& folder, const std::string& id, const Index& index);
/// The files below a folder, relative to it, less hidden ones and the index.
Strings visible_files(const fs::path& folder);
std::string without_gz(const std::string& name);

}  // namespace bridge::results
