#include "bridge/results/readers/numbers.hpp"

#include <charconv>

namespace bridge::results {

std::optional<double> parse_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || stop != text.end()) return std::nullopt;
  return value;
}

std::optional<double> parse_local_number(std::string_view text, char decimal) {
  std::string plain = replace_all(trim(text), "\u2212", "-");
  for (const auto* group_mark : {decimal == '.' ? "," : ".", "'", "\u2019", "\u00a0", "\u202f"}) {
    plain = replace_all(plain, group_mark, " ");
  }
  const auto [whole, fraction] = split_once(plain, decimal);
  const Strings groups = split(whole, ' ');
  if (groups.size() > 1) {
    const std::string first = replace_all(groups[0], "-", "");
    if (first.empty() || first.size() > 3 || first[0] == '0') return std::nullopt;
    for (std::size_t i = 1; i < groups.size(); ++i) {
      if (groups[i].size() != 3 || !parse_integer(groups[i])) return std::nullopt;
    }
  }
  return parse_number(join(groups, "") + (fraction.empty() ? "" : "." + fraction));
}

}  // namespace bridge::results
