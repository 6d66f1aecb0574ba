#pragma once

#include <termios.h>

#include <functional>
#include <optional>

#include "support/text.hpp"

namespace bridge {

/// A command that gets this process's own three streams.
struct Session {
  std::string command;
  /// The terminal's type, if the command is to have one.
  std::string terminal;
  /// Called several times a second. It may throw to end the session.
  std::function<void()> on_pause;
};

/// Restores the settings of the terminal on stdin, if there is one, however a session has left them.
class TerminalSettings {
public:
  TerminalSettings();
  TerminalSettings(const TerminalSettings&) = delete;
  ~TerminalSettings();

  /// Passes every key on, Ctrl-C too.
  void make_raw() const;

private:
  std::optional<termios> saved_;
};

/// Columns and rows of the terminal on stdin.
std::pair<int, int> terminal_size();

/// Runs a program that carries the session itself, such as ssh, and gives its exit code.
int run_session(const Strings& program, const Session& session);

}  // namespace bridge
