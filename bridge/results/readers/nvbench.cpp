#include <algorithm>
#include <cmath>

#include "bridge/results/readers/numbers.hpp"
#include "bridge/results/readers/readers.hpp"
#include "support/json.hpp"

namespace bridge::results {
namespace {

using NvbenchFigures = std::unordered_map<std::string, double>;

/// By tag. Before 2022, summaries had titles instead, and were an object.
NvbenchFigures nvbench_figures(const Json& summaries) {
  static const std::unordered_map<std::string, std::string> tags{
      {"Number of Samples (Cold)", "nv/cold/sample_size"},
      {"Average GPU Time (Cold)", "nv/cold/time/gpu/mean"},
      {"GPU Relative Standard Deviation (Cold)", "nv/cold/time/gpu/stdev/relative"},
      {"Average CPU Time (Cold)", "nv/cold/time/cpu/mean"},
      {"Average GPU Time (Batch)", "nv/batch/time/gpu/mean"},
      {"Element Throughput", "nv/cold/bw/item_rate"},
      {"Average Global Memory Throughput", "nv/cold/bw/global/bytes_per_second"}};
  NvbenchFigures figures;
  const auto add = [&](const std::string& tag, const Json& value) {
    figures[tag] = value.is_number()   ? value.get<double>()
                   : value.is_string() ? parse_number(value.get<std::string>()).value_or(NAN)
                                       : NAN;
  };
  for (const auto& [title, summary] : summaries.items()) {
    if (tags.contains(title)) add(tags.at(title), summary.at("value").at("value"));
    if (!summary.contains("tag") || !summary.contains("data")) continue;
    for (const auto& datum : summary["data"]) {
      if (datum.at("name") == "value") add(summary["tag"], datum.at("value"));
    }
  }
  return figures;
}

void add_nvbench_state(Collector& all, const std::string& name, const Json& state) {
  if (state.value("is_skipped", false)) {
    // NVBench reports an exception as a reason to skip.
    const std::string reason = state.value("skip_reason", "");
    if (reason.starts_with("Unexpected error") || reason.starts_with("Skipped because a previous state"))
      all.at(name, "s").failure = reason;
    return;
  }
  const NvbenchFigures figures = nvbench_figures(state.at("summaries"));
  const auto figure = [&](const std::string& tag) {
    return figures.contains(tag) ? std::optional(figures.at(tag)) : std::nullopt;
  };
  const std::string kind = figure("nv/cold/time/gpu/mean")       ? "nv/cold"
                           : figure("nv/cpu_only/time/cpu/mean") ? "nv/cpu_only"
                                                                 : "nv/batch";
  const std::string time = kind + (kind == "nv/cpu_only" ? "/time/cpu" : "/time/gpu");
  const double mean = figure(time + "/mean").value_or(NAN);
  const double count = figure(kind + "/sample_size").value_or(0);
  all.add_summary(name, "s",
                  {mean, figure(time + "/median"), figure(time + "/stdev/relative").value_or(NAN) * mean,
                   count >= 0 && count < 1e15 ? static_cast<std::size_t>(count) : 0});
  const std::vector<Strings> counters{{"nv/cold/time/cpu/mean", "CPU time", "s"},
                                      {"nv/batch/time/gpu/mean", "batch", "s"},
                                      {kind + "/bw/item_rate", "items", "items/s"},
                                      {kind + "/bw/global/bytes_per_second", "bandwidth", "B/s"}};
  for (const auto& counter : counters) {
    if (const auto value = figure(counter[0])) all.add_counter(name, counter[1], counter[2], *value);
  }
}

}  // namespace

MaybeResults read_nvbench(const Json& document) {
  if (!document.contains("devices") || !document.contains("benchmarks")) return std::nullopt;
  const Json& benchmarks = document["benchmarks"];
  if (!benchmarks.is_array() || benchmarks.empty() || !benchmarks[0].contains("states")) return std::nullopt;
  Collector all;
  for (const auto& benchmark : benchmarks) {
    for (const auto& [key, state] : benchmark.at("states").items())
      add_nvbench_state(all, benchmark.at("name").get<std::string>() + " " + state.value("name", key), state);
  }
  Strings devices;
  for (const auto& device : document["devices"]) {
    if (const std::string name = device.value("name", ""); !contains_item(devices, name))
      devices.push_back(name);
  }
  return all.finish(join(devices, ", "));
}

}  // namespace bridge::results
