#include "support/signals.hpp"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <csignal>

namespace bridge {
namespace {

std::atomic<int> first_signal = 0;
std::atomic<Clock::time_point> clean_up_deadline{};

void note_signal(int signal) {
  int none = 0;
  first_signal.compare_exchange_strong(none, signal);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = note_signal;
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
}

void leave_signals_to_main_thread() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGINT);
  ::sigaddset(&signals, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

int interrupt_signal() {
  return first_signal;
}

void check_interrupt() {
  if (first_signal != 0 && Clock::now() >= clean_up_deadline.load()) throw Interrupted();
}

void begin_clean_up(Milliseconds allowance) {
  clean_up_deadline = Clock::now() + allowance;
}

void forget_interrupt() {
  clean_up_deadline = Clock::time_point();
  first_signal = 0;
}

void pause_for(Milliseconds duration) {
  const auto end = Clock::now() + duration;
  for (check_interrupt(); Clock::now() < end; check_interrupt()) {
    const auto left = std::chrono::ceil<Milliseconds>(end - Clock::now()).count();
    ::poll(nullptr, 0, static_cast<int>(std::clamp<std::int64_t>(left, 0, 100)));
  }
}

}  // namespace bridge
