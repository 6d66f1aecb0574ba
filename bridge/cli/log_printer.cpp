#include "bridge/cli/log_printer.hpp"

#include <sys/stat.h>

#include "support/error.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

constexpr std::size_t longest_kept_line = 16 << 10;
constexpr Seconds longest_line_wait{2};

bool is_plain_file(int fd) {
  struct stat status{};
  return ::fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_same_stream(int one, int other) {
  struct stat first{};
  struct stat second{};
  return ::fstat(one, &first) == 0 && ::fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

}  // namespace

void LogPrinter::on_log(const std::string& job, std::optional<int> task, std::string_view bytes) {
  if (!selects(job, task)) return;
  Strings source;
  if (names_jobs && !only_job) source.push_back(printable(job));
  if (task && !only_task) source.push_back(std::to_string(*task));
  if (source.empty()) return write(bytes);
  const std::string label = "[" + join(source, " ") + "] ";
  Unfinished& unfinished = unfinished_lines_[label];
  if (unfinished.text.empty()) unfinished.since = Clock::now();
  unfinished.text += bytes;
  // A line is kept together if it can be, but a progress bar is shown as it is drawn.
  const std::size_t whole = unfinished.text.rfind('\n') + 1;
  const bool shows_all = unfinished.text.size() - whole > longest_kept_line ||
                         unfinished.text.find('\r', whole) != std::string::npos;
  const std::size_t shown = shows_all ? unfinished.text.size() : whole;
  write_labelled(label, std::string_view(unfinished.text).substr(0, shown));
  unfinished.text.erase(0, shown);
  if (shown > 0) unfinished.since = Clock::now();
}

void LogPrinter::on_pause() {
  for (auto& [label, unfinished] : unfinished_lines_) {
    if (Clock::now() - unfinished.since > longest_line_wait)
      write_labelled(label, std::exchange(unfinished.text, ""));
  }
}

void LogPrinter::write_labelled(const std::string& label, std::string_view bytes) {
  if (bytes.empty()) return;
  std::string text;
  if (last_label_ != label && std::exchange(last_letter_, '\n') != '\n') text = "\n";
  last_label_ = label;
  text.reserve(bytes.size() * 2);
  // Most logs have no carriage return, so it is searched for only when one has been passed.
  for (std::size_t at = 0, carriage_return = bytes.find('\r'); at < bytes.size();) {
    if (last_letter_ == '\n' || (last_letter_ == '\r' && bytes[at] != '\n')) text += label;
    if (carriage_return < at) carriage_return = bytes.find('\r', at);
    const std::size_t last = std::min(bytes.substr(0, carriage_return).find('\n', at),
                                      std::min(carriage_return, bytes.size() - 1));
    text += bytes.substr(at, last + 1 - at);
    last_letter_ = bytes[last];
    at = last + 1;
  }
  write(text);
}

void LogPrinter::write(std::string_view bytes) {
  if (bytes.empty() || !write_error_.empty()) return;
  try {
    if (resume_token_.empty() && env_value("GITHUB_ACTIONS")) {
      resume_token_ = random_hex(32);
      write_command("::group::Log of the job\n::stop-commands::" + resume_token_);
    }
    write_all(fd_, bytes, "the log");
    is_at_line_start_ = bytes.ends_with('\n');
  } catch (const Error& error) {
    if (ends_on_write_error) throw;
    write_error_ = error.what();
    log::warn("{}; the job goes on", write_error_);
  }
}

/// The runner keeps the order within one stream only. A log that goes to a file is not the runner's to read.
void LogPrinter::write_command(const std::string& line) {
  write_all(is_plain_file(fd_) ? STDERR_FILENO : fd_,
            (std::exchange(is_at_line_start_, true) ? "" : "\n") + line + "\n", "the log");
}

void LogPrinter::finish() noexcept {
  try {
    for (const auto& [label, unfinished] : std::exchange(unfinished_lines_, {}))
      write_labelled(label, unfinished.text);
    if (std::exchange(last_letter_, '\n') != '\n') write("\n");
    if (!resume_token_.empty()) write_command("::" + std::exchange(resume_token_, "") + "::\n::endgroup::");
    if (!std::exchange(is_at_line_start_, true) && is_same_stream(fd_, STDERR_FILENO))
      write_all(STDERR_FILENO, "\n", "the log");
  } catch (const std::exception& error) {
    write_error_ = error.what();
  }
}

}  // namespace bridge::cli
