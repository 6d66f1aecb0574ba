#include "bridge/results/dashboard/dashboard.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "bridge/results/compare/comparison_output.hpp"
#include "bridge/results/compare/folders.hpp"
#include "bridge/results/compare/statistics.hpp"
#include "bridge/results/compare/steps.hpp"
#include "bridge/results/conclusions.hpp"
#include "bridge/results/units.hpp"
#include "support/error.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "templates/templates.hpp"

namespace bridge::results {
namespace {

/// One system's runs of one benchmark.
struct ChartLine {
  std::vector<std::size_t> columns;
  Samples centres;
  Samples lows;
  Samples highs;
  std::vector<std::size_t> failures;
};

struct Chart {
  std::string unit;
  Direction direction;
  std::map<std::string, ChartLine> lines;
};

/// Keeps of each benchmark only what is drawn: its low, centre and high.
void reduce_to_spread(Run& run) {
  for (auto& measurement : run.measurements) {
    const double centre = measurement.centre();
    const double reach = measurement.summary.deviation.value_or(0) * 0.6745;  // A normal curve's quartiles.
    measurement.samples = measurement.samples.empty() ? Samples{centre - reach, centre, centre + reach}
                                                      : Samples{quantile(measurement.samples, 0.25), centre,
                                                                quantile(measurement.samples, 0.75)};
  }
}

std::vector<Run> read_spreads(std::span<const StoredRun> stored) {
  std::vector<Run> runs(stored.size());
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(std::clamp(std::thread::hardware_concurrency(), 1U, 4U));
  for (auto& worker : workers) {
    worker = std::async([&] {
      for (std::size_t i = next++; i < runs.size(); i = next++)
        reduce_to_spread(runs[i] = read_run(stored[i]));
    });
  }
  for (auto& worker : workers) worker.get();
  return runs;
}

std::string link_to(const Commit& commit, const std::string& pattern) {
  if (commit.id.empty()) return {};
  if (!pattern.empty()) return replace_all(pattern, "{commit}", commit.id);
  const bool is_hosted =
      contains(split_once(commit.repository, '/').first, ".") && !commit.repository.starts_with('.');
  return is_hosted ? "https://" + commit.repository + "/commit/" + commit.id : "";
}

/// The horizontal axis: a column for each commit, and another where a system measured it again.
class Timeline {
public:
  Timeline(Index index, std::string link_pattern)
      : index_(std::move(index)), link_pattern_(std::move(link_pattern)) {}

  std::size_t column_for(const IndexEntry& entry) {
    const std::size_t repeat = repeats_[{entry.commit, entry.system}]++;
    const auto [place, is_new] = positions_.try_emplace({entry.commit, repeat}, columns_.size());
    if (!is_new) return place->second;
    const Commit* known = index_.find_commit(entry.commit);
    const Commit commit = known != nullptr ? *known : Commit{.id = entry.commit};
    columns_.push_back(
        {{"label",
          commit.id.empty() ? fs::path(without_gz(entry.file)).stem().string() : commit.id.substr(0, 7)},
         {"subject", log::mask(commit.subject)},
         {"date", format_utc(commit.time != 0 ? commit.time : entry.measured_at).substr(0, 10)},
         {"url", link_to(commit, link_pattern_)}});
    return place->second;
  }

  const Json& columns() const { return columns_; }

private:
  Index index_;
  std::string link_pattern_;
  Json columns_ = Json::array();
  std::map<std::pair<std::string, std::string>, std::size_t> repeats_;
  std::map<std::pair<std::string, std::size_t>, std::size_t> positions_;
};

void plot(std::map<std::string, Chart>& charts, Run& run, std::size_t column, const Rules& rules) {
  for (auto& measurement : run.measurements) {
    if (measurement.is_counter && !rules.counters) continue;
    Chart& chart = charts[measurement.name];
    if (chart.lines.empty() || !measurement.convert_to(chart.unit)) {
      // A benchmark that now measures something else starts afresh.
      chart = {measurement.unit, rules.direction_for(measurement.name, measurement.direction)};
    }
    ChartLine& line = chart.lines[run.system];
    if (measurement.failure) {
      line.failures.push_back(column);
      continue;
    }
    line.columns.push_back(column);
    line.lows.push_back(measurement.samples[0]);
    line.centres.push_back(measurement.samples[1]);
    line.highs.push_back(measurement.samples[2]);
  }
}

/// The page parses a line's points only when it draws them, so they are one string.
Json line_json(const std::string& system, const ChartLine& line, double threshold) {
  std::string points;
  for (std::size_t i = 0; i < line.columns.size(); ++i) {
    fmt::format_to(std::back_inserter(points), "{} {:.5g} {:.5g} {:.5g};", line.columns[i], line.lows[i],
                   line.centres[i], line.highs[i]);
  }
  Json steps = Json::array();
  for (const auto& step : find_steps(line.centres, threshold)) {
    steps.push_back({{"column", line.columns[step.at]}, {"before", step.before}, {"after", step.after}});
  }
  return {{"system", log::mask(system)}, {"points", points}, {"steps", steps}, {"failures", line.failures}};
}

Json charts_json(const std::map<std::string, Chart>& charts, const Rules& rules) {
  Json all = Json::array();
  for (const auto& [name, chart] : charts) {
    Json lines = Json::array();
    for (const auto& [system, line] : chart.lines)
      lines.push_back(line_json(system, line, rules.threshold_for(name)));
    all.push_back({{"name", log::mask(name)},
                   {"unit", log::mask(chart.unit)},
                   {"lines", std::move(lines)},
                   {"guess", chart.direction.is_guess},
                   {"better", chart.direction.better == Better::unknown  ? ""
                              : chart.direction.better == Better::higher ? "higher"
                                                                         : "lower"}});
  }
  return all;
}

}  // namespace

Dashboard make_dashboard(const fs::path& folder, const DashboardOptions& options) {
  constexpr std::size_t batch = 64;
  if (!fs::is_directory(folder))
    throw Error(folder.string() + " is not a folder", "name the folder that holds the results");
  const std::vector<StoredRun> stored = list_runs(folder);
  Timeline timeline(Index::load(folder / index_file_name), options.commit_url);
  const Rules rules = Conclusions::load(folder).rules().under(options.rules);
  std::map<std::string, Chart> charts;
  for (std::size_t first = 0; first < stored.size(); first += batch) {
    auto runs = read_spreads(std::span(stored).subspan(first, std::min(batch, stored.size() - first)));
    for (std::size_t i = 0; i < runs.size(); ++i)
      plot(charts, runs[i], timeline.column_for(stored[first + i].entry), rules);
  }

  Dashboard dashboard{.newest = compare_history(folder, stored, options.rules),
                      .commits = timeline.columns().size()};
  const Json data{{"commits", timeline.columns()},
                  {"charts", charts_json(charts, rules)},
                  {"newest", comparison_json(dashboard.newest)}};
  dashboard.html = render_template("dashboard/page.html",
                                   {{"title", options.title},
                                    {"style", template_text("dashboard/style.css")},
                                    {"library", chart_library()},
                                    {"script", template_text("dashboard/dashboard.js")},
                                    // Without "<", no name can end the element that holds the data.
                                    {"data", replace_all(dump_json(data, -1), "<", "\\u003c")}},
                                   Escape::html);
  return dashboard;
}

}  // namespace bridge::results
