#include "support/secrets.hpp"

#include <algorithm>

namespace bridge {

Strings texts_to_mask(const Strings& secrets) {
  Strings texts;
  for (const auto& secret : secrets) {
    const Strings lines = split_lines(trim(secret));
    for (const auto& line : lines) {
      const std::string_view text = trim(line);
      const bool punctuation = text.find_first_not_of("{}[](),") == std::string_view::npos;
      if (!(lines.size() > 1 && punctuation) && !contains_item(texts, text)) texts.emplace_back(text);
    }
  }
  std::ranges::stable_sort(texts, std::greater{}, &std::string::size);
  return texts;
}

}  // namespace bridge
