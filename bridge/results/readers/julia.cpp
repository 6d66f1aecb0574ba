#include "bridge/results/readers/readers.hpp"
#include "support/json.hpp"

namespace bridge::results {
namespace {

/// BenchmarkTools writes each value as its type's name and its fields.
void add_julia_value(Collector& all, const std::string& path, const Json& value) {
  const std::string type = value.at(0);
  const Json& fields = value.at(1);
  if (type.ends_with("BenchmarkGroup")) {
    for (const auto& [key, member] : fields.at("data").items())
      add_julia_value(all, path.empty() ? key : path + "/" + key, member);
    return;
  }
  if (!type.ends_with("Trial") && !type.ends_with("TrialEstimate")) return;
  const std::string name = all.unused_name(path.empty() ? "trial" : path);
  for (const double time :
       type.ends_with("Trial") ? fields.at("times").get<Samples>() : Samples{fields.at("time").get<double>()})
    all.add_sample(name, "ns", time);
  if (Measurement& measurement = all.at(name, "ns"); measurement.samples.empty())
    measurement.failure = "it has no times";
  all.add_counter(name, "memory", "B", fields.at("memory"));
  all.add_counter(name, "allocations", "allocs", fields.at("allocs"));
}

}  // namespace

MaybeResults read_julia(const Json& document) {
  if (!document.is_array() || document.size() != 2 || !document[0].contains("BenchmarkTools"))
    return std::nullopt;
  Collector all;
  for (const auto& value : document[1]) add_julia_value(all, "", value);
  return all.finish();
}

}  // namespace bridge::results
