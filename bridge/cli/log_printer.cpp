#include "bridge/cli/log_printer.hpp"

#include <sys/stat.h>

#include "support/error.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

constexpr std::size_t longest_labelled_line = 16 << 10;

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
  std::string& unfinished = unfinished_lines_[label];
  Strings lines = split(unfinished + std::string(bytes), '\n');
  unfinished = lines.back().size() > longest_labelled_line ? "" : lines.back();
  if (unfinished == lines.back()) lines.pop_back();
  std::string text;
  for (const auto& line : lines) text += label + line + "\n";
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
    for (const auto& [label, line] : std::exchange(unfinished_lines_, {})) {
      if (!line.empty()) write(label + line + "\n");
    }
    if (!resume_token_.empty()) write_command("::" + std::exchange(resume_token_, "") + "::\n::endgroup::");
    if (!std::exchange(is_at_line_start_, true) && is_same_stream(fd_, STDERR_FILENO))
      write_all(STDERR_FILENO, "\n", "the log");
  } catch (const std::exception& error) {
    write_error_ = error.what();
  }
}

}  // namespace bridge::cli
