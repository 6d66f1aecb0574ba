#include "bridge/serve/service.hpp"

#include <algorithm>

#include "support/log.hpp"
#include "support/shell.hpp"
#include "support/unicode.hpp"

namespace bridge::serve {

Refusal fork_refusal(const std::string& fork) {
  return Refusal("it comes from a fork (" + fork + ")",
                 "its code would run as the cluster account; allow-forks lists the authors who may do that");
}

std::string cluster_path_word(const std::string& path) {
  if (path.starts_with('/')) return shell_quote(path);
  return "\"$HOME\"/" + shell_quote(path.substr(path.starts_with("~/") ? 2 : 0));
}

std::string day_of(const std::string& timestamp) {
  std::string digits = timestamp.substr(0, 10);
  std::erase_if(digits, [](unsigned char letter) { return std::isdigit(letter) == 0; });
  return digits.size() == 8 ? digits : "00000000";
}

bool is_allowed(const Strings& accounts, const std::string& account) {
  return !account.empty() &&
         std::ranges::any_of(accounts, [&](const auto& name) { return to_lower(name) == to_lower(account); });
}

std::string short_line(const std::string& text, std::size_t most) {
  const std::string line = printable(log::mask(replace_all(trim(text), "\n", "; ")));
  std::size_t end = 0;
  for (std::size_t count = 1; count < most && end < line.size(); ++count) {
    const auto next = first_character(std::string_view(line).substr(end));
    end += next ? next->size : 1;
  }
  return end < line.size() ? line.substr(0, end) + "…" : line;
}

}  // namespace bridge::serve
