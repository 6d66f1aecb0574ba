#include "bridge/results/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace bridge::results {
namespace {

struct Unit {
  std::string spelling;
  std::string dimension;
  double scale = 1;
};

/// By every name in lower case.
const std::map<std::string, Unit>& known_units() {
  static const auto units = [] {
    std::map<std::string, Unit> all;
    const auto add = [&](const std::string& dimension, double scale, std::string_view names) {
      const Strings words = split(names, ' ');
      for (const auto& word : words)
        all[to_lower(word)] = all[to_lower(word) + "s"] = {words[0], dimension, scale};
    };
    add("time", 1e-12, "ps picosecond");
    add("time", 1e-9, "ns nsec nanosecond nano");
    add("time", 1e-6, "us µs μs Μs usec µsec microsecond micro");
    add("time", 1e-3, "ms msec millisecond milli");
    add("time", 1, "s sec second");
    add("time", 60, "min minute");
    add("time", 3600, "h hr hour");
    add("size", 1, "B byte");
    add("size", 1e3, "kB kilobyte");
    add("size", 1e6, "MB megabyte");
    add("size", 1e9, "GB gigabyte");
    add("size", 1e12, "TB terabyte");
    add("size", 0x1p10, "KiB");
    add("size", 0x1p20, "MiB");
    add("size", 0x1p30, "GiB");
    add("size", 0x1p40, "TiB");
    add("operations", 1, "op operation iter iteration");
    add("operations", 1e3, "kop");
    add("operations", 1e6, "Mop");
    double scale = 1;
    for (const std::string prefix : {"", "k", "M", "G", "T", "P"}) {
      add("size", scale / 8, prefix + "bit");
      add("size/time", scale / 8, prefix + "bps");
      add("/time", scale, prefix + "Hz");
      add("flop", scale, prefix + "FLOP");
      all[to_lower(prefix) + "flops"] = {prefix + "FLOPS", "flop/time", scale};
      scale *= 1000;
    }
    for (const std::string rate : {"fps", "qps", "rps", "tps", "iops"}) all[rate] = {rate, rate + "/time"};
    return all;
  }();
  return units;
}

Unit simple_unit(std::string_view text) {
  std::string name(trim(text));
  // Letter case alone tells bits from bytes.
  if (name.size() == 2 && name[1] == 'b' && contains("KMGT", name.substr(0, 1))) name += "it";
  if (name.size() == 4 && name.ends_with("Bps")) {
    return {name, "size/time", simple_unit(name.substr(0, 2)).scale};
  }
  const auto known = known_units().find(to_lower(name));
  if (known == known_units().end()) return {name, to_lower(name)};
  Unit unit = known->second;
  if (unit.dimension == "operations") unit.spelling = name;
  return unit;
}

Unit parse_unit(std::string_view text) {
  std::string whole(text);
  for (const auto* word : {" per ", " Per ", " PER ", "_per_"}) whole = replace_all(whole, word, "/");
  const auto slash = whole.rfind('/');
  if (slash == std::string::npos) return simple_unit(whole);
  const Unit above = simple_unit(whole.substr(0, slash));
  const Unit below = simple_unit(whole.substr(slash + 1));
  return {above.spelling + "/" + below.spelling, above.dimension + "/" + below.dimension,
          above.scale / below.scale};
}

}  // namespace

std::string normalize_unit(std::string_view unit) {
  return parse_unit(unit).spelling;
}

std::optional<double> conversion_factor(std::string_view from, std::string_view to) {
  const Unit source = parse_unit(from);
  const Unit target = parse_unit(to);
  if (source.dimension != target.dimension) return std::nullopt;
  return source.scale / target.scale;
}

Better natural_direction(std::string_view unit, std::string_view name) {
  const std::string dimension = parse_unit(unit).dimension;
  if (dimension != "%") {
    return dimension.ends_with("/time") || dimension == "operations" ? Better::higher : Better::lower;
  }
  const Strings costs{"miss",  "err",   "fail", "loss", "drop",  "overhead",
                      "usage", "stall", "idle", "cpu",  "memory"};
  const std::string words = to_lower(name);
  const bool is_cost = std::ranges::any_of(costs, [&](const auto& cost) { return contains(words, cost); });
  return is_cost ? Better::lower : Better::higher;
}

std::string format_quantity(double value, const std::string& unit) {
  std::string shown = unit;
  const Unit parsed = parse_unit(unit);
  Strings ladder;
  if (parsed.dimension == "time") ladder = {"ns", "us", "ms", "s"};
  if (unit == "B") ladder = {"B", "KiB", "MiB", "GiB"};
  if (unit == "B/s") ladder = {"B/s", "kB/s", "MB/s", "GB/s"};
  for (const auto& rung : ladder) {
    if (std::abs(value) * parsed.scale >= parse_unit(rung).scale) shown = rung;
  }
  value *= *conversion_factor(unit, shown);
  const bool whole = std::abs(value) >= 1e4 && std::abs(value) < 1e12;
  return (whole ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value)) + (shown.empty() ? "" : " ") +
         shown;
}

}  // namespace bridge::results
