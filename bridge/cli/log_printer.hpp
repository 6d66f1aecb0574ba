#pragma once

#include <unistd.h>

#include "bridge/job/executor.hpp"

namespace bridge::cli {

/// Prints logs. One job's goes out byte for byte; where several share the stream, each line names its source.
/// Under GitHub Actions they stand in a group, with the runner's workflow commands switched off.
class LogPrinter : public Observer {
public:
  explicit LogPrinter(int fd = STDOUT_FILENO) : fd_(fd) {}
  LogPrinter(const LogPrinter&) = delete;
  ~LogPrinter() override { finish(); }

  bool names_jobs = false;
  bool ends_on_write_error = false;
  std::optional<std::string> only_job;
  std::optional<int> only_task;

  bool selects(const std::string& job, std::optional<int> task) const {
    return only_job.value_or(job) == job && (!only_task || task == only_task);
  }
  void on_log(const std::string& job, std::optional<int> task, std::string_view bytes) override;
  void on_pause() override;
  void finish() noexcept;
  /// Why the log could not be written. The run goes on: a closed pipe must not orphan a job.
  const std::string& write_error() const { return write_error_; }

private:
  struct Unfinished {
    std::string text;
    Clock::time_point since;
  };

  void write_labelled(const std::string& label, std::string_view bytes);
  void write(std::string_view bytes);
  void write_command(const std::string& line);

  int fd_;
  /// By label.
  std::map<std::string, Unfinished> unfinished_lines_;
  std::string last_label_;
  char last_letter_ = '\n';
  bool is_at_line_start_ = true;
  std::string resume_token_;
  std::string write_error_;
};

}  // namespace bridge::cli
