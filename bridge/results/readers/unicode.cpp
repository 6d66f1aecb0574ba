#include "bridge/results/readers/unicode.hpp"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>

#include "support/error.hpp"

namespace bridge::results {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    utf8proc_int32_t point = 0;
    const auto length = utf8proc_iterate(bytes_of(text), std::ssize(text), &point);
    if (length <= 0) return false;
    text.remove_prefix(static_cast<std::size_t>(length));
  }
  return true;
}

utf8proc_int32_t plain_space(utf8proc_int32_t point, void* /*unused*/) {
  return utf8proc_category(point) == UTF8PROC_CATEGORY_ZS ? ' ' : point;
}

}  // namespace

std::string as_utf8(std::string text) {
  if (is_utf8(text)) return text;
  iconv_t opened = iconv_open("UTF-8", "WINDOWS-1252");
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    throw Error("it is not UTF-8, and this machine cannot convert Windows-1252", "save it as UTF-8");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);

  std::string converted;
  std::array<char, 1 << 12> buffer;
  char* input = text.data();
  for (std::size_t left = text.size(); left > 0;) {
    char* output = buffer.data();
    std::size_t room = buffer.size();
    const bool is_undefined = iconv(opened, &input, &left, &output, &room) == SIZE_MAX && errno != E2BIG;
    converted.append(buffer.data(), output);
    if (!is_undefined) continue;
    converted += "\ufffd";
    ++input;
    --left;
  }
  return converted;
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
