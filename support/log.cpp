#include "support/log.hpp"

#include <fcntl.h>
#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/dist_sink.h>
#include <unistd.h>

#include <algorithm>
#include <array>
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

std::atomic<Level> least_level = Level::info;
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

/// The logger of this name carries the hint that follows an error.
constexpr std::string_view hint_logger_name = "hint";

spdlog::level::level_enum to_spdlog(Level level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  return levels.at(static_cast<std::size_t>(level));
}

std::string_view text_of(spdlog::string_view_t text) {
  return {text.data(), text.size()};
}

/// What a message's first line starts with.
struct Label {
  std::string text;
  /// As a terminal's code.
  int colour;
};

Label label_of(const spdlog::details::log_msg& message) {
  if (text_of(message.logger_name) == hint_logger_name) return {"  hint:", 36};
  if (message.level == spdlog::level::err) return {"error:", 31};
  if (message.level == spdlog::level::warn) return {"warning:", 33};
  if (message.level == spdlog::level::info) return {"slurm-bridge:", 2};
  return {fmt::format("[{:5} ms]", elapsed_ms()), 2};
}

/// The sinks take no lock, and write each message in one call. With a lock, a thread that waits for a stalled
/// reader would keep the main thread from cancelling the jobs.
using NoLock = spdlog::details::null_mutex;

class StderrSink final : public spdlog::sinks::base_sink<NoLock> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    auto [label, colour] = label_of(message);
    if (is_styled(STDERR_FILENO)) label = fmt::format("\033[{}m{}\033[0m", colour, label);
    to_stderr(fmt::format("{} {}\n", label, text_of(message.payload)));
  }
  void flush_() override {}
};

/// spdlog's own file sink takes a lock, and leaves its file open in child processes.
class FileSink final : public spdlog::sinks::base_sink<NoLock> {
public:
  explicit FileSink(const std::string& path)
      : name_("the log file " + path),
        file_(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
    if (!file_) {
      throw Error(system_error("cannot open " + name_).what(),
                  "give --log-file a file that you may write, in a folder that exists");
    }
  }

private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    if (has_failed_) return;
    // A formatter caches the time, so two threads cannot share one.
    spdlog::pattern_formatter formatter("%Y-%m-%dT%H:%M:%S.%e%z [%P] " + label_of(message).text + " %v");
    spdlog::memory_buf_t line;
    formatter.format(message, line);
    try {
      write_all(file_.get(), {line.data(), line.size()}, name_);
    } catch (const Error& error) {
      if (!has_failed_.exchange(true)) warn("{}; later messages go to stderr only", error.what());
    }
  }
  void flush_() override {}

  std::string name_;
  Descriptor file_;
  std::atomic<bool> has_failed_ = false;
};

/// Every message passes through this sink, which makes it safe to show and hands it to the others.
class MaskingSink final : public spdlog::sinks::dist_sink<NoLock> {
public:
  using dist_sink::dist_sink;

private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    Strings lines = split_lines(mask(text_of(message.payload)));
    for (auto& line : lines) line = printable(line);
    // The bar keeps quoted text from starting a line, where a CI runner would read it as a command.
    const std::string text = replace_all(join(lines, "\n  | "), "##[", "## [");
    spdlog::details::log_msg masked = message;
    masked.payload = text;
    dist_sink::sink_it_(masked);
  }
};

struct Loggers {
  Loggers() { apply_level(); }

  void apply_level() {
    stderr_sink->set_level(to_spdlog(least_level));
    messages.set_level(to_spdlog(std::min(least_level.load(), Level::info)));
  }

  spdlog::sink_ptr stderr_sink = std::make_shared<StderrSink>();
  std::shared_ptr<MaskingSink> masking_sink = std::make_shared<MaskingSink>(std::vector{stderr_sink});
  spdlog::logger messages{"message", masking_sink};
  spdlog::logger hints{std::string(hint_logger_name), masking_sink};
};

Loggers& loggers() {
  static Loggers all;
  return all;
}

}  // namespace

void set_level(Level least) {
  least_level = least;
  loggers().apply_level();
}

void also_append_to(const std::string& path) {
  loggers().masking_sink->add_sink(std::make_shared<FileSink>(path));
}

void write(Level level, std::string_view message) {
  loggers().messages.log(to_spdlog(level), spdlog::string_view_t(message));
}

void failure(std::string_view message, std::string_view hint) {
  write(Level::error, message);
  if (!hint.empty()) loggers().hints.log(spdlog::level::err, spdlog::string_view_t(hint));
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
