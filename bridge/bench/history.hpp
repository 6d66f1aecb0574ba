#pragma once

#include "bridge/results/comparison.hpp"
#include "bridge/results/publisher.hpp"
#include "bridge/run/record.hpp"
#include "support/lock.hpp"

namespace bridge::bench {

/// What came of one cell.
struct CellResult {
  JobRecord job;
  /// The provenance that all its files share.
  results::IndexEntry entry;
  /// Where `job.fetched` lie.
  fs::path folder;
  fs::path log;
  std::string hint;
  /// In the history, once it is filed.
  Strings files;

  bool has_failed() const { return !entry.failure.empty(); }
  void fail(const Error& error);
};

/// The results of earlier runs, in the output folder. Several suites, and several processes, may share one.
class History {
public:
  History(fs::path folder, std::string suite);

  enum class Standing { not_measured, failed, measured };
  /// By cell, for its last run at a commit.
  std::map<std::string, Standing> standings(const std::string& commit) const;
  results::Index index() const;
  /// Adds what the results server has and this folder lacks.
  void fetch_from(results::Publisher& publisher);
  /// Files the results of one commit, under names that no other cell or commit has. A file that is cut short
  /// fails its cell. Filing a run twice does no harm.
  std::vector<results::Publication> file(std::vector<CellResult>& cells, const results::Commit& commit,
                                         bool with_twins);
  /// Judges the cells of a run against the runs before it.
  results::Comparison judge(const std::string& run_id, const results::Rules& rules) const;

private:
  FileLock locked() const;
  results::IndexEntry place(const CellResult& cell, const std::string& name, const results::Index& index,
                            bool with_twins) const;
  void set_aside(const results::IndexEntry& earlier, results::Index& index) const;

  fs::path folder_;
  std::string suite_;
};

/// Holds what is not a result: locks, and downloads that are not yet filed.
inline constexpr const char* private_folder_name = ".slurm-bridge";

}  // namespace bridge::bench
