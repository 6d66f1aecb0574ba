#pragma once

#include "bridge/results/result_folder.hpp"

namespace bridge::results {

inline constexpr const char* dashboard_file_name = "index.html";

struct DashboardOptions {
  std::string title = "Benchmarks";
  /// A web address in which "{commit}" stands for the id. Empty: by the repository that the index names.
  std::string commit_url;
  Rules rules;
};

struct Dashboard {
  /// A page that needs no other file.
  std::string html;
  /// The newest run of each system against its history.
  Comparison newest;
  std::size_t commits = 0;
};

Dashboard make_dashboard(const fs::path& folder, const DashboardOptions& options);

/// The text of Chart.js.
std::string_view chart_library();

}  // namespace bridge::results
