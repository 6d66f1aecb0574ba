#include "bridge/results/readers/readers.hpp"
#include "support/json.hpp"

namespace bridge::results {

MaybeResults read_pyperf(const Json& document) {
  if (!document.contains("version") || !document.contains("benchmarks")) return std::nullopt;
  const Json& benchmarks = document["benchmarks"];
  if (!benchmarks.is_array() || benchmarks.empty() || !benchmarks[0].contains("runs")) return std::nullopt;
  Collector all;
  std::string processor;
  for (const auto& benchmark : benchmarks) {
    // What all runs, or all benchmarks, have in common stands higher up. Version 5 has other names for two
    // keys.
    const auto fact = [&](const char* name, const std::string& fallback) {
      for (const Json* owner : {&benchmark.at("runs").at(0), &benchmark, &document}) {
        for (const char* key : {"metadata", "common_metadata"}) {
          if (owner->contains(key) && owner->at(key).contains(name))
            return owner->at(key)[name].get<std::string>();
        }
      }
      return fallback;
    };
    const std::string unit = fact("unit", "second");
    Measurement& measurement = all.at(all.unused_name(fact("name", "")), unit == "integer" ? "" : unit);
    for (const auto& run : benchmark.at("runs")) {
      for (const double value : run.value("values", run.value("samples", Samples())))
        measurement.samples.push_back(value);
    }
    if (measurement.samples.empty()) measurement.failure = "it has only calibration runs";
    processor = fact("cpu_model_name", "");
  }
  return all.finish(processor);
}

}  // namespace bridge::results
