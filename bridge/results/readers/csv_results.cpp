#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bridge/results/readers/readers.hpp"
#include "bridge/results/readers/sheet.hpp"

namespace bridge::results {
namespace {

ResultFile read_value_sheet(Sheet& sheet) {
  Collector all;
  sheet.learn_decimal_mark({"value"});
  std::optional<bool> first_has_unit;
  sheet.for_each_row([&](const CsvRow& row, bool is_last) {
    const std::string& name = sheet.cell(row, "name");
    if (name.empty())
      throw Error(fmt::format("line {} has no name", row.line), "name the benchmark in every row");
    const bool has_unit = !sheet.cell(row, "unit").empty();
    if (!first_has_unit) first_has_unit = has_unit;
    const bool is_footer =
        is_last && !has_unit && *first_has_unit && contains_item({"total", "sum", "average"}, to_lower(name));
    if (!is_footer) all.add_sample(name, sheet.cell(row, "unit"), sheet.number(row, "value"));
  });
  return all.finish();
}

ResultFile read_hyperfine_sheet(Sheet& sheet) {
  Collector all;
  sheet.learn_decimal_mark({"mean", "median", "stddev"});
  sheet.for_each_row([&](const CsvRow& row, bool /*is_last*/) {
    const std::string& command = sheet.cell(row, "command");
    Measurement& measurement = all.at(all.unused_name(command.empty() ? "''" : command), "s");
    measurement.summary = {sheet.number(row, "mean"), sheet.number(row, "median")};
    if (const double deviation = sheet.number(row, "stddev"); deviation > 0)
      measurement.summary.deviation = deviation;
    if (!std::isfinite(measurement.summary.mean + measurement.centre()))
      measurement.failure = "it has no value";
    sheet.cell(row, "max");  // A row without its last figure was cut short.
  });
  return all.finish();
}

}  // namespace

ResultFile read_csv_results(const std::string& text) {
  const Strings columns{"name", "unit", "value"};
  auto sheet = Sheet::find(text, columns);
  const bool is_hyperfine = !sheet;
  if (is_hyperfine) sheet = Sheet::find(text, {"command", "mean", "stddev", "median", "max"});
  if (sheet) return is_hyperfine ? read_hyperfine_sheet(*sheet) : read_value_sheet(*sheet);

  if (auto file = read_log(text)) return std::move(*file);
  for (const auto read : {read_google_sheet, read_llama_sheet}) {
    if (auto file = read(text)) return std::move(*file);
  }
  for (const auto& missing : columns) {
    Strings others = columns;
    std::erase(others, missing);
    if (Sheet::find(text, others)) {
      throw UnknownFormat("it has no column '" + missing + "'", "the header needs name, unit and value");
    }
  }
  if (auto file = read_triton_sheet(text)) return std::move(*file);
  throw unknown_format();
}

}  // namespace bridge::results
