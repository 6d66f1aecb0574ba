#include "bridge/results/direction.hpp"

#include <algorithm>
#include <cctype>

#include "bridge/results/units.hpp"

namespace bridge::results {
namespace {

/// What one side of a slash measures. Where its words differ, the first in this order counts.
enum class Quantity { rate, time, expense, fault, size, other };

struct UnitPart {
  Quantity quantity = Quantity::other;
  /// The length of a time.
  double seconds = 0;
};

/// The runs of letters, and each sign that is a unit by itself.
Strings words_in(std::string_view text) {
  Strings words{""};
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code >= 0x80 || std::isalpha(code) != 0) {
      words.back() += letter;
      continue;
    }
    if (letter == '$' || letter == '%') words.emplace_back(1, letter);
    words.emplace_back();
  }
  std::erase(words, "");
  return words;
}

bool is_one_of(const std::string& word, std::string_view list) {
  const std::string lower = to_lower(word);
  return std::ranges::any_of(split(list, ' '), [&](const std::string& known) {
    return lower == known || lower == known + "s" || lower == known + "es";
  });
}

UnitPart classify_word(const std::string& word) {
  const bool is_acronym_per_second =
      word.size() > 2 && word.ends_with("PS") && !is_one_of(word, "step loop drop hop");
  if (is_rate_unit(word) || is_acronym_per_second || is_one_of(word, "ipc sypd rpm tpm qpm"))
    return {Quantity::rate};
  if (const auto seconds = conversion_factor(word, "s")) return {Quantity::time, *seconds};
  if (is_one_of(word,
                "j mj kj uj µj nj pj joule w mw kw watt wh kwh $ € usd eur dollar cycle clock tick cpi"))
    return {Quantity::expense};
  if (is_one_of(word, "error miss fault failure drop stall alloc allocation retry retrie timeout switch"))
    return {Quantity::fault};
  return {conversion_factor(word, "B") ? Quantity::size : Quantity::other};
}

UnitPart classify_part(std::string_view text) {
  UnitPart part;
  for (const auto& word : words_in(text)) {
    if (const UnitPart found = classify_word(word); found.quantity < part.quantity) part = found;
  }
  return part;
}

/// A simulation's speed is simulated time over real time ("ns/day"), or the reverse ("hours/ns").
Direction direction_of_time_ratio(double above, double below) {
  constexpr double longest_simulated_step = 1e-6;
  constexpr double day = 86'400;
  if (below <= longest_simulated_step && above > below) return {Better::lower};
  if ((above <= longest_simulated_step && below >= 1) || (above > day && below <= day))
    return {Better::higher};
  return {below >= day && (above < 1 || above >= day) ? Better::higher : Better::lower, true};
}

Direction guess_direction(std::string_view unit, std::string_view name) {
  const std::string text = to_lower(std::string(name) + " " + std::string(unit));
  const auto mentions = [&](std::string_view list) {
    return std::ranges::any_of(split(list, ' '),
                               [&](const std::string& word) { return contains(text, word); });
  };
  if (mentions("miss err fail loss drop overhead usage stall idle latency")) return {Better::lower, true};
  if (unit == "%") return {mentions("cpu memory") ? Better::lower : Better::higher, true};
  const bool is_gain = conversion_factor(unit, "op") || is_one_of(std::string(unit), "x × point") ||
                       mentions("throughput bandwidth speed score accuracy efficiency flops per_sec");
  return {is_gain ? Better::higher : Better::lower, true};
}

}  // namespace

Direction natural_direction(std::string_view unit, std::string_view name) {
  const Strings texts = unit_parts(unit);
  const UnitPart above = classify_part(texts[0]);
  if (above.quantity == Quantity::rate) return {Better::higher};
  if (above.quantity == Quantity::fault) return {Better::lower};
  for (std::size_t i = 1; i < texts.size(); ++i) {
    const UnitPart below = classify_part(texts[i]);
    if (above.quantity == Quantity::time && below.quantity == Quantity::time)
      return direction_of_time_ratio(above.seconds, below.seconds);
    const bool is_for_a_cost = below.quantity == Quantity::time || below.quantity == Quantity::expense;
    if (is_for_a_cost && above.quantity > Quantity::expense) return {Better::higher};
  }
  return above.quantity == Quantity::other ? guess_direction(trim(unit), name) : Direction{Better::lower};
}

}  // namespace bridge::results
