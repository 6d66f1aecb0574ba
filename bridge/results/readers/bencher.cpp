#include <algorithm>
#include <cmath>

#include "bridge/results/readers/readers.hpp"
#include "support/json.hpp"

namespace bridge::results {
namespace {

bool is_object_of(const Json& value, bool (*fits)(const Json&)) {
  return value.is_object() && !value.empty() && std::all_of(value.begin(), value.end(), fits);
}

bool is_bencher_metric(const Json& metric) {
  return metric.contains("value") && (metric["value"].is_number() || metric["value"].is_null());
}

}  // namespace

MaybeResults read_bencher(const Json& document) {
  if (!is_object_of(document, [](const Json& measures) { return is_object_of(measures, is_bencher_metric); }))
    return std::nullopt;
  // Units belong to a Bencher project, and not to the file. These measures are built in.
  static const std::unordered_map<std::string, std::string> units{
      {"latency", "ns"}, {"throughput", "ops/s"}, {"file-size", "B"}, {"build-time", "s"}};
  Collector all;
  for (const auto& [name, measures] : document.items()) {
    for (const auto& [measure, metric] : measures.items()) {
      const auto unit = units.find(replace_all(to_lower(measure), " ", "-"));
      all.add_sample(to_lower(measure) == "latency" ? name : name + " [" + measure + "]",
                     unit == units.end() ? "" : unit->second,
                     metric["value"].is_null() ? NAN : metric["value"].get<double>());
    }
  }
  return all.finish();
}

}  // namespace bridge::results
