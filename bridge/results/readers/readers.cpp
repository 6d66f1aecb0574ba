#include "bridge/results/readers/readers.hpp"

#include <cmath>

#include "bridge/results/units.hpp"

namespace bridge::results {

UnknownFormat unknown_format() {
  return UnknownFormat(
      "its format is not known",
      "give the output of Futhark, Google Benchmark, hyperfine, pytest-benchmark, Catch2 (XML) or "
      "IREE, a JSON list of {name, unit, value}, or CSV with those three columns");
}

Measurement& Collector::at(const std::string& name, const std::string& unit) {
  const auto [position, is_new] = positions_.try_emplace(name, measurements_.size());
  if (is_new) {
    measurements_.push_back(
        {.name = name, .unit = normalize_unit(unit), .better = natural_direction(unit, name)});
  }
  return measurements_[position->second];
}

void Collector::add_sample(const std::string& name, const std::string& unit, double value) {
  Measurement& measurement = at(name, unit);
  const auto factor = unit == measurement.unit ? 1.0 : conversion_factor(unit, measurement.unit);
  if (!factor) {
    throw Error("'" + name + "' is given in both '" + measurement.unit + "' and '" + unit + "'",
                "a repeated name is a further sample; give different things different names");
  }
  if (std::isfinite(value * *factor)) {
    measurement.samples.push_back(value * *factor);
  } else {
    measurement.failure = "it has no value";
  }
}

std::string Collector::unused_name(const std::string& name) const {
  std::string unused = name;
  for (int copy = 2; positions_.contains(unused); ++copy) unused = name + " #" + std::to_string(copy);
  return unused;
}

ResultFile Collector::finish(std::string hardware) {
  return {std::move(measurements_), std::move(hardware)};
}

}  // namespace bridge::results
