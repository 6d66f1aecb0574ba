#include "transfer/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "support/process.hpp"
#include "support/signals.hpp"

namespace bridge {

TerminalSettings::TerminalSettings() {
  if (termios settings{}; ::tcgetattr(STDIN_FILENO, &settings) == 0) saved_ = settings;
}

TerminalSettings::~TerminalSettings() {
  if (saved_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &*saved_);
}

void TerminalSettings::make_raw() const {
  if (!saved_) return;
  termios raw = *saved_;
  ::cfmakeraw(&raw);
  ::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
}

std::pair<int, int> terminal_size() {
  winsize size{};
  ::ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
  return {size.ws_col, size.ws_row};
}

int run_session(const Strings& program, const Session& session) {
  Process process(program, {.inherits_streams = true});
  while (!process.poll_exit()) {
    session.on_pause();
    pause_for(Milliseconds(50));
  }
  return *process.poll_exit();
}

}  // namespace bridge
