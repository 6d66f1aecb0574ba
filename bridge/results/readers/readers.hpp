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

/// How deep the JSON or XML of a result may go.
inline constexpr int deepest_nesting = 100;
UnknownFormat nested_too_deeply();

/// Gathers measurements by name, in the order in which they first appear. Names go through `clean_name`.
class Collector {
public:
  /// The measurement of this name, which starts out in `unit`. The reference holds until the next call.
  Measurement& at(const std::string& name, const std::string& unit);
  /// A further sample, converted to the unit of the first. One that is not finite is a failure.
  void add_sample(const std::string& name, const std::string& unit, double value);
  /// `name`, numbered if it is taken: for formats where a repeated name is another benchmark.
  std::string unused_name(const std::string& name);
  ResultFile finish(std::string hardware = {});

private:
  std::vector<Measurement> measurements_;
  std::unordered_map<std::string, std::size_t> positions_;
  /// The last number that `unused_name` gave each name.
  std::unordered_map<std::string, int> last_numbers_;
  std::uint64_t name_bytes_ = 0;
};

}  // namespace bridge::results
