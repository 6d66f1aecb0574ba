#pragma once

#include "support/error.hpp"
#include "support/time.hpp"

namespace bridge {

/// Thrown out of a wait that SIGINT or SIGTERM has ended. `main` exits with 128 + the signal.
class Interrupted : public std::exception {
public:
  const char* what() const noexcept override { return "interrupted"; }
};

/// From now on SIGINT and SIGTERM are noted instead of ending the process.
void catch_interrupts();
/// For a helper thread: a signal must interrupt the main thread's system call.
void leave_signals_to_main_thread();
/// The first such signal, or 0.
int interrupt_signal();
/// Throws `Interrupted` once a signal has come, unless clean-up has begun and still has time.
void check_interrupt();
/// Lets waits go on for this long despite the signal.
void begin_clean_up(Milliseconds allowance);
/// Ends the clean-up after a signal. The next signal counts as the first.
void forget_interrupt();
/// A sleep that `check_interrupt` can end.
void pause_for(Milliseconds duration);

}  // namespace bridge
