#include "transfer/file_servers/sftp_packets.hpp"

#include <sys/stat.h>

#include <algorithm>

namespace bridge::sftp {

std::string wire_number(std::uint64_t value, int bytes) {
  std::string encoded;
  while (bytes-- > 0) encoded += static_cast<char>(value >> (8 * bytes));
  return encoded;
}

std::string wire_text(std::string_view text) {
  return wire_number(text.size()).append(text);
}

std::string wire_mode(unsigned mode) {
  constexpr unsigned has_permissions = 4;
  return wire_number(has_permissions) + wire_number(mode);
}

std::uint32_t number_at(std::string_view bytes, std::size_t at) {
  std::uint32_t value = 0;
  for (std::size_t i = at; i < at + 4 && at + 4 <= bytes.size(); ++i)
    value = value << 8 | static_cast<unsigned char>(bytes[i]);
  return value;
}

std::string text_at(std::string_view bytes, std::size_t at) {
  return std::string(bytes.substr(std::min(at + 4, bytes.size()), number_at(bytes, at)));
}

ServerFile attributes_at(std::string_view bytes, std::size_t& at) {
  enum : std::uint32_t {
    has_size = 1,
    has_owner = 2,
    has_mode = 4,
    has_times = 8,
    has_extensions = 0x80000000
  };
  const auto next = [&] { return number_at(bytes, std::exchange(at, at + 4)); };
  const std::uint32_t flags = next();
  ServerFile file;
  if ((flags & has_size) != 0) {
    file.size = std::uint64_t{next()} << 32;
    file.size |= next();
  }
  if ((flags & has_owner) != 0) at += 8;
  if ((flags & has_mode) != 0) file.is_folder = (next() & S_IFMT) == S_IFDIR;
  if ((flags & has_times) != 0) {
    at += 4;
    file.modified = next();
  }
  for (std::uint64_t texts = (flags & has_extensions) != 0 ? next() * std::uint64_t{2} : 0;
       texts > 0 && at < bytes.size(); --texts)
    at += 4 + std::size_t{number_at(bytes, at)};
  return file;
}

ServerFiles listed_files(std::string_view body) {
  ServerFiles files;
  for (std::size_t at = 4; at < body.size() && files.size() < number_at(body, 0);) {
    std::string name = text_at(body, at);
    at += 4 + name.size();
    at += 4 + std::size_t{number_at(body, at)};  // The line that `ls -l` would print.
    files.emplace_back(attributes_at(body, at)).name = std::move(name);
  }
  return files;
}

}  // namespace bridge::sftp
