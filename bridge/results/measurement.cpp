#include "bridge/results/measurement.hpp"

#include "bridge/results/gzip.hpp"
#include "bridge/results/readers/readers.hpp"
#include "bridge/results/statistics.hpp"
#include "bridge/results/units.hpp"
#include "support/error.hpp"

namespace bridge::results {

double Measurement::centre() const {
  return samples.empty() ? summary.median.value_or(summary.mean) : median(samples);
}

bool Measurement::convert_to(const std::string& other_unit) {
  if (unit == other_unit) return true;
  const auto factor = conversion_factor(unit, other_unit);
  if (!factor) return false;
  for (double& sample : samples) sample *= *factor;
  summary.mean *= *factor;
  if (summary.median) *summary.median *= *factor;
  if (summary.deviation) *summary.deviation *= *factor;
  unit = other_unit;
  return true;
}

ResultFile parse_results(std::string_view bytes) {
  const std::string text = normalize_text(bytes);
  const std::string_view start = trim(text);
  if (start.empty()) throw Error("it is empty", "check that the benchmark ran to its end");
  if (start.starts_with("PK\x03\x04")) throw Error("it is a workbook or a zip archive", "save it as CSV");
  if (start[0] == '{' || start[0] == '[') return read_json_results(text);
  if (start[0] == '<') return read_catch2(text);
  return read_csv_results(text);
}

ResultFile read_result_file(const fs::path& path) {
  constexpr std::uint64_t limit = 256 << 20;
  const std::string bytes = read_file(path, limit);
  const std::string lead = "cannot read " + path.string() + ": ";
  try {
    return is_gzip(bytes) ? parse_results(gunzip(bytes, limit)) : parse_results(bytes);
  } catch (const UnknownFormat& error) {
    throw UnknownFormat(lead + error.what(), error.hint());
  } catch (const Error& error) {
    throw Error(lead + error.what(), error.hint());
  }
}

}  // namespace bridge::results
