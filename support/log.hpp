#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

/// The bridge's own messages. They go to stderr, with secrets masked and control characters escaped.
namespace bridge::log {

enum class Level { debug, info, warning, error };

void set_level(Level least);
/// From now on messages are also appended to this file, with their times. A level above `info` quietens only
/// stderr. Call it before a second thread starts. Throws if the file cannot be opened.
void also_append_to(const std::string& path);
void write(Level level, std::string_view message);
/// An error with its hint, as `main` prints it.
void failure(std::string_view message, std::string_view hint);

/// From now on `mask` hides this value, in the forms that `texts_to_mask` gives.
void add_secret(std::string_view value);
std::string mask(std::string_view text);

/// Data for stdout, byte for byte. Throws if it cannot be written.
void print(std::string_view bytes);
/// Whether output to `fd` may be coloured and animated.
bool is_styled(int fd);

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}
template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}
template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

/// A transfer's progress on one line of a terminal; silent elsewhere, and for short transfers.
class Progress {
public:
  Progress(std::string label, std::uint64_t total_bytes);
  Progress(const Progress&) = delete;
  ~Progress();
  void advance(std::uint64_t bytes);

private:
  std::string label_;
  std::uint64_t total_;
  std::uint64_t done_ = 0;
  std::int64_t last_drawn_ms_;
  bool drawn_ = false;
};

}  // namespace bridge::log
