#include <fmt/format.h>

#include <cmath>

#include "bridge/results/readers/readers.hpp"
#include "bridge/results/units.hpp"
#include "support/json.hpp"

namespace bridge::results {
namespace {

bool is_standard_key(const std::string& key) {
  static const Strings keys{"cpu_time",    "real_time",        "family_index", "per_family_instance_index",
                            "repetitions", "repetition_index", "threads",      "iterations"};
  return contains_item(keys, key);
}

void add_figure(Collector& all, const Json& row, const std::string& name, const std::string& unit,
                const Json& figure) {
  const double value = figure.is_null() ? NAN : figure.get<double>();
  if (row.value("run_type", "iteration") == "iteration") return all.add_sample(name, unit, value);

  Measurement& measurement = all.at(name, unit);
  const double converted = value * conversion_factor(unit, measurement.unit).value_or(NAN);
  const std::string aggregate = row.value("aggregate_name", "");
  measurement.summary.count = row.value("repetitions", 0U);
  if (!std::isfinite(converted)) {
    if (aggregate == "mean") measurement.failure = "it has no value";
    return;
  }
  if (aggregate == "mean") measurement.summary.mean = converted;
  if (aggregate == "median") measurement.summary.median = converted;
  if (aggregate == "stddev") measurement.summary.deviation = converted;
}

void add_google_row(Collector& all, const Json& row, const std::string& name) {
  const std::string unit = row.value("time_unit", "ns");
  if (row.value("error_occurred", false)) {
    all.at(name, unit).failure = row.value("error_message", "it reported an error");
    return;
  }
  const std::string aggregate = row.value("aggregate_name", "mean");
  if (row.value("skipped", false) || (aggregate != "mean" && aggregate != "median" && aggregate != "stddev"))
    return;
  add_figure(all, row, name, unit, row.at("real_time"));

  for (auto field = row.begin(); field != row.end(); ++field) {
    if (!field->is_number() || is_standard_key(field.key())) continue;
    const std::string counter = name + " [" + field.key() + "]";
    const std::string rate = field.key() == "bytes_per_second"   ? "B/s"
                             : field.key() == "items_per_second" ? "items/s"
                                                                 : "";
    add_figure(all, row, counter, rate, *field);
    Measurement& measurement = all.at(counter, rate);
    measurement.is_counter = rate.empty();
    if (rate.empty()) measurement.direction = {Better::unknown};
  }
}

std::string run_name_of(const Json& row) {
  return row.at(row.contains("run_name") ? "run_name" : "name");
}

std::string iree_device(const Json& info) {
  const Json& device = info.at("device_info");
  const std::string runner = info.at("runner");
  const bool on_gpu = contains(runner, "vulkan") || contains(runner, "cuda");
  return device.value("model", "") + " (" + device.value(on_gpu ? "gpu_name" : "cpu_abi", "") + ")";
}

}  // namespace

ResultFile read_google_benchmark(const Json& document) {
  Collector all;
  for (const auto& row : document.at("benchmarks")) add_google_row(all, row, run_name_of(row));
  // The clock rate in the context moves with the load, so it does not identify a machine.
  const Json& context = document.at("context");
  std::string hardware = context.contains("num_cpus") ? context["num_cpus"].dump() + " CPUs" : "";
  if (const Json caches = context.value("caches", Json::array()); !caches.empty()) {
    hardware += ", " + format_bytes(caches.back().value("size", std::uint64_t{0})) + " cache";
  }
  return all.finish(hardware);
}

ResultFile read_iree(const Json& document) {
  Collector all;
  for (const auto& entry : document.at("benchmarks")) {
    const Json& info = entry.at("benchmark_info");
    const std::string tags = join(info.at("model_tags").get<Strings>(), ",");
    const std::string name = all.unused_name(
        fmt::format("{}{} ({}) {} with {} @ {}", info.at("model_name").get<std::string>(),
                    tags.empty() ? "" : " [" + tags + "]", info.at("model_source").get<std::string>(),
                    join(info.at("bench_mode").get<Strings>(), ","), info.at("runner").get<std::string>(),
                    iree_device(info)));
    const Json& rows = entry.at("results");
    if (rows.empty()) all.at(name, "ms").failure = "it has no results";
    for (const auto& row : rows) {
      const std::string function = run_name_of(row);
      add_google_row(all, row, function == run_name_of(rows[0]) ? name : name + " " + function);
    }
  }
  return all.finish();
}

}  // namespace bridge::results
