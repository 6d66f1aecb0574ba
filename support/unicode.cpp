#include "support/unicode.hpp"

#include <iconv.h>
#include <utf8proc.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "support/error.hpp"

namespace bridge {

std::optional<Character> first_character(std::string_view text) {
  utf8proc_int32_t code_point = 0;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code_point);
  if (size <= 0) return std::nullopt;
  return Character{static_cast<char32_t>(code_point), static_cast<std::size_t>(size)};
}

std::size_t column_count(char32_t code_point) {
  const auto code = static_cast<utf8proc_int32_t>(code_point);
  // utf8proc gives no column to the vowel signs of Indic scripts, but terminals do.
  if (utf8proc_category(code) == UTF8PROC_CATEGORY_MC) return 1;
  return static_cast<std::size_t>(utf8proc_charwidth(code));
}

std::string capital_of(char32_t code_point) {
  const auto code = static_cast<utf8proc_int32_t>(code_point);
  // Unicode's capital of the sharp s is "SS", but utf8proc gives U+1E9E.
  const auto capital = code_point == U'\u00df' ? code : utf8proc_toupper(code);
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(capital, bytes.data())};
}

std::string convert_to_utf8(std::string text, Encoding from) {
  iconv_t opened = iconv_open("UTF-8", from.name);
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    throw Error(std::string("this machine cannot convert text from ") + from.name, "save the file as UTF-8");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);

  std::string converted;
  std::array<char, 1 << 12> buffer;
  char* input = text.data();
  for (std::size_t left = text.size(); left >= from.unit_size;) {
    char* output = buffer.data();
    std::size_t room = buffer.size();
    const bool is_invalid = iconv(opened, &input, &left, &output, &room) == SIZE_MAX && errno != E2BIG;
    converted.append(buffer.data(), output);
    if (!is_invalid || left < from.unit_size) continue;
    converted += "\ufffd";
    input += from.unit_size;
    left -= from.unit_size;
  }
  return converted;
}

}  // namespace bridge
