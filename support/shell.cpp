#include "support/shell.hpp"

#include <algorithm>
#include <cctype>

#include "support/error.hpp"

namespace bridge {
namespace {

bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_';
}

}  // namespace

std::string shell_quote(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error("'" + printable(text.substr(0, 60)) + "' holds a NUL byte", "pass binary data in a file");
  }
  // A leading "NAME=" would be an assignment, so '=' is plain only in an option.
  const std::string_view plain = text.starts_with('-') ? "-./:,+@%=" : "-./:,+@";
  const auto is_plain = [&](char letter) {
    return is_word_letter(letter) || plain.find(letter) != plain.npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return "'" + replace_all(text, "'", "'\\''") + "'";
}

std::string shell_join(const Strings& words) {
  Strings quoted;
  quoted.reserve(words.size());
  for (const auto& word : words) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

Strings shell_split(std::string_view text, Comments comments) {
  Strings words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (quote == 0 && letter == '#' && comments == Comments::at_hash) break;
    if (quote == 0 && text.substr(i).starts_with("\\\n")) {
      ++i;
      continue;
    }
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const bool escapes = letter == '\\' && i + 1 < text.size() &&
                         (quote == 0 || (quote == '"' && contains("\"\\$`", text.substr(i + 1, 1))));
    if (escapes) {
      words.back() += text[++i];
    } else if (quote != 0 && letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0)
    throw Error("a quote is not closed in: " + printable(text), "close it, or escape it with \\");
  return words;
}

bool is_variable_name(std::string_view name) {
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, is_word_letter);
}

}  // namespace bridge
