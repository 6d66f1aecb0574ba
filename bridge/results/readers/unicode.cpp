#include "bridge/results/readers/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "support/unicode.hpp"

namespace bridge::results {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const auto character = first_character(text);
    if (!character) return false;
    text.remove_prefix(character->size);
  }
  return true;
}

utf8proc_int32_t plain_space(utf8proc_int32_t point, void* /*unused*/) {
  return utf8proc_category(point) == UTF8PROC_CATEGORY_ZS ? ' ' : point;
}

}  // namespace

std::string as_utf8(std::string text) {
  if (is_utf8(text)) return text;
  return convert_to_utf8(std::move(text), windows_1252);
}

std::string clean_name(std::string_view name) {
  if (std::ranges::all_of(name, [](unsigned char letter) { return letter < 0x80; }))
    return std::string(trim(name));
  utf8proc_uint8_t* mapped = nullptr;
  const auto length = utf8proc_map_custom(
      bytes_of(name), std::ssize(name), &mapped,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_IGNORE), plain_space,
      nullptr);
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  if (length < 0) return std::string(trim(name));
  return std::string(trim({reinterpret_cast<const char*>(mapped), static_cast<std::size_t>(length)}));
}

}  // namespace bridge::results
