#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace bridge {

struct Character {
  char32_t code_point;
  /// How many bytes it takes in UTF-8.
  std::size_t size;
};

/// Nothing if the text is empty or starts with broken UTF-8.
std::optional<Character> first_character(std::string_view text);
/// How many columns of a terminal it takes: 0, 1 or 2.
std::size_t column_count(char32_t code_point);
/// The capital of a letter in UTF-8, or the character itself if it has no capital of one letter.
std::string capital_of(char32_t code_point);

struct Encoding {
  /// As iconv knows it.
  const char* name;
  /// The size in bytes of its shortest character.
  std::size_t unit_size;
};
inline constexpr Encoding utf16_little_endian{"UTF-16LE", 2};
inline constexpr Encoding utf16_big_endian{"UTF-16BE", 2};
inline constexpr Encoding windows_1252{"WINDOWS-1252", 1};

/// What is not valid in the encoding becomes U+FFFD, the replacement character.
std::string convert_to_utf8(std::string text, Encoding from);

}  // namespace bridge
