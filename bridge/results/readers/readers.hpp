#pragma once

#include <nlohmann/json_fwd.hpp>
#include <unordered_map>

#include "bridge/results/measurement.hpp"
#include "support/error.hpp"

namespace bridge::results {

ResultFile read_json_results(const std::string& text);
ResultFile read_csv_results(const std::string& text);
ResultFile read_catch2(const std::string& text);
ResultFile read_google_benchmark(const nlohmann::json& document);
ResultFile read_iree(const nlohmann::json& document);

UnknownFormat unknown_format();

/// Gathers measurements by name, in the order in which they first appear.
class Collector {
public:
  /// The measurement of this name, which starts out in `unit`. The reference holds until the next call.
  Measurement& at(const std::string& name, const std::string& unit);
  /// A further sample, converted to the unit of the first. One that is not finite is a failure.
  void add_sample(const std::string& name, const std::string& unit, double value);
  /// `name`, numbered if it is taken: for formats where a repeated name is another benchmark.
  std::string unused_name(const std::string& name) const;
  ResultFile finish(std::string hardware = {});

private:
  std::vector<Measurement> measurements_;
  std::unordered_map<std::string, std::size_t> positions_;
};

}  // namespace bridge::results
