#include "bridge/results/readers/readers.hpp"

#include <fmt/format.h>

#include <cmath>

#include "bridge/results/direction.hpp"
#include "bridge/results/readers/unicode.hpp"
#include "bridge/results/units.hpp"

namespace bridge::results {

UnknownFormat unknown_format() {
  return UnknownFormat("its format is not known",
                       "give the output of Futhark, Google Benchmark, IREE, hyperfine, pytest-benchmark, "
                       "Catch2 (XML), NVBench, nccl-tests, OSU, "
                       "llama-bench, Triton, pyperf, asv, JMH, BenchmarkTools.jl, go test, criterion or "
                       "Bencher; a JSON list of {name, unit, value}; "
                       "or CSV with those three columns. A suite's [[metrics]] takes numbers from any log");
}

Error cut_short(const std::string& sign) {
  return Error("it is truncated: " + sign, "check that the benchmark ran to its end");
}

UnknownFormat nested_too_deeply() {
  return UnknownFormat(fmt::format("it is nested deeper than the limit of {} levels", deepest_nesting),
                       unknown_format().hint());
}

Measurement& Collector::at(const std::string& name, const std::string& unit) {
  constexpr std::size_t most_benchmarks = 1'000'000;
  constexpr std::uint64_t most_name_bytes = 64 << 20;
  const auto [position, is_new] = positions_.try_emplace(clean_name(name), measurements_.size());
  if (!is_new) return measurements_[position->second];
  const std::string& clean = position->first;
  if (clean.empty()) throw Error("a benchmark has an empty name", "name every benchmark");
  // Some formats repeat a parent's name in each child's, so names can outgrow their file.
  name_bytes_ += clean.size() + unit.size();
  if (measurements_.size() == most_benchmarks || name_bytes_ > most_name_bytes) {
    throw Error(fmt::format("it is over the limit of {} benchmarks or {} of names", most_benchmarks,
                            format_bytes(most_name_bytes)),
                "split the file");
  }
  Measurement& measurement = measurements_.emplace_back();
  measurement.name = clean;
  measurement.unit = normalize_unit(unit);
  measurement.direction = natural_direction(unit, clean);
  return measurement;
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

Measurement& Collector::add_counter(const std::string& name, const std::string& label,
                                    const std::string& unit, double value) {
  add_sample(name + " [" + label + "]", unit, value);
  Measurement& counter = at(name + " [" + label + "]", unit);
  counter.is_counter = true;
  return counter;
}

Measurement& Collector::add_summary(const std::string& name, const std::string& unit,
                                    const Summary& summary) {
  Measurement& measurement = at(unused_name(name), unit);
  if (std::isfinite(summary.mean) && std::isfinite(summary.median.value_or(0)))
    measurement.summary = summary;
  else
    measurement.failure = "it has no value";
  if (!std::isfinite(summary.deviation.value_or(0))) measurement.summary.deviation.reset();
  return measurement;
}

std::string Collector::unused_name(const std::string& name) {
  const std::string clean = clean_name(name);
  std::string unused = clean;
  while (positions_.contains(unused))
    unused = clean + " #" + std::to_string(++last_numbers_.try_emplace(clean, 1).first->second);
  return unused;
}

ResultFile Collector::finish(std::string hardware) {
  return {std::move(measurements_), std::move(hardware)};
}

}  // namespace bridge::results
