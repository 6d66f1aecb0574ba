#include "support/log.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <mutex>

#include "support/environment.hpp"
#include "support/files.hpp"
#include "support/secrets.hpp"
#include "support/signals.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace bridge::log {
namespace {

Level least_level = Level::info;
std::mutex masks_mutex;
Strings secret_values;
Strings masked_texts;
const Clock::time_point program_start = Clock::now();

std::int64_t elapsed_ms() {
  return std::chrono::duration_cast<Milliseconds>(Clock::now() - program_start).count();
}

void to_stderr(const std::string& text) {
  static std::atomic<bool> is_given_up = false;
  try {
    if (!is_given_up) write_all(STDERR_FILENO, text, "standard error");
  } catch (const Error&) {
    // There is nowhere left to say so. A reader that has stalled would cost a wait for each message.
    is_given_up = interrupt_signal() != 0;
  }
}

void emit(const std::string& label, int colour, std::string_view message) {
  Strings lines = split_lines(mask(message));
  for (auto& line : lines) line = printable(line);
  const std::string head = is_styled(STDERR_FILENO) ? fmt::format("\033[{}m{}\033[0m", colour, label) : label;
  // The bar keeps quoted text from starting a line, where a CI runner would read it as a command.
  to_stderr(head + " " + replace_all(join(lines, "\n  | "), "##[", "## [") + "\n");
}

}  // namespace

void set_level(Level least) {
  least_level = least;
}

void write(Level level, std::string_view message) {
  if (level < least_level) return;
  switch (level) {
    case Level::debug:
      return emit(fmt::format("[{:5} ms]", elapsed_ms()), 2, message);
    case Level::info:
      return emit("slurm-bridge:", 2, message);
    case Level::warning:
      return emit("warning:", 33, message);
    case Level::error:
      return emit("error:", 31, message);
  }
}

void failure(std::string_view message, std::string_view hint) {
  write(Level::error, message);
  if (!hint.empty()) emit("  hint:", 36, hint);
}

void add_secret(std::string_view value) {
  const std::scoped_lock lock(masks_mutex);
  if (contains_item(secret_values, value)) return;
  secret_values.emplace_back(value);
  masked_texts = texts_to_mask(secret_values);
}

std::string mask(std::string_view text) {
  const std::scoped_lock lock(masks_mutex);
  return replace_with_stars(text, masked_texts);
}

void print(std::string_view bytes) {
  write_all(STDOUT_FILENO, bytes, "to standard output");
}

bool is_styled(int fd) {
  return ::isatty(fd) == 1 && !env_value("NO_COLOR") && env_value("TERM") != "dumb";
}

Progress::Progress(std::string label, std::uint64_t total_bytes)
    : label_(std::move(label)), total_(total_bytes), last_drawn_ms_(elapsed_ms()) {}

Progress::~Progress() {
  if (drawn_) std::fputs("\r\033[K", stderr);
}

void Progress::advance(std::uint64_t bytes) {
  done_ = std::min(total_, done_ + bytes);
  if (elapsed_ms() - last_drawn_ms_ < 100 || total_ == 0) return;
  last_drawn_ms_ = elapsed_ms();
  if (least_level > Level::info || !is_styled(STDERR_FILENO)) return;
  drawn_ = true;
  to_stderr(fmt::format("\r\033[K{} [{:<24}] {} of {}", label_, std::string(done_ * 24 / total_, '#'),
                        format_bytes(done_), format_bytes(total_)));
}

}  // namespace bridge::log
