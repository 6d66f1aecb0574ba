#pragma once

#include "bridge/job/executor.hpp"
#include "bridge/remote/poller.hpp"
#include "bridge/remote/run_link.hpp"

namespace bridge {

/// Follows the run's growing files in rounds. A round is one request, which returns when there is news; it
/// carries a question to Slurm when one is due. Offsets live here, so a broken link leaves no gap or repeat.
class Tracker {
public:
  enum class Asks { when_due, now, never };

  Tracker(RunState& state, RunLink& link, Poller& poller) : state_(state), link_(link), poller_(poller) {}

  /// Unless a round is under way, starts one that ends by `until`.
  void begin_round(Clock::time_point until, Asks asks = Asks::when_due);
  /// Whether the round's reply has come within `wait`.
  bool await_round(Milliseconds wait);
  /// Reads the reply into the state. False if the files have more than one round could carry.
  bool end_round(Observer& observer);
  /// For a round whose batches have been dropped.
  void discard_round();

private:
  struct Watched {
    Cursor* cursor;
    std::function<void(std::string_view bytes, Observer& observer)> read;
  };

  struct Round {
    RunLink::Ticket ticket = 0;
    Clock::time_point began;
    std::map<std::string, Watched> files;
    Poller::Question question;
    bool asks_first = false;
    std::optional<Reply> reply;
  };

  void read_submission(Batch& batch, std::string_view bytes);
  void read_events(Slot& slot, std::string_view bytes);
  Strings choose_files(const std::vector<Slot*>& slots);

  RunState& state_;
  RunLink& link_;
  Poller& poller_;
  std::optional<Round> round_;
};

}  // namespace bridge
