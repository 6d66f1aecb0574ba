#pragma once

#include "bridge/results/conclusions.hpp"

namespace bridge::results {

/// The dashboard's horizontal axis: a column for each commit, and another where a system measured it again.
class Timeline {
public:
  /// See `DashboardOptions::commit_url`.
  Timeline(Index index, const std::string& commit_url);

  std::size_t column_for(const IndexEntry& entry);
  const Json& columns() const { return columns_; }
  /// A commit as the page shows it. `otherwise` describes one that has not been measured.
  Json describe(const Commit& otherwise) const;

private:
  Index index_;
  std::string commit_url_;
  Json columns_ = Json::array();
  std::map<std::pair<std::string, std::string>, std::size_t> repeats_;
  std::map<std::pair<std::string, std::size_t>, std::size_t> positions_;
};

}  // namespace bridge::results
