#pragma once

#include "bridge/remote/poller.hpp"
#include "bridge/remote/submitter.hpp"

namespace bridge {

/// Acts on what is known of each slot: cancels what must not go on, concludes it, and closes it.
class Judge {
public:
  struct Powers {
    /// Whether it may cancel jobs, and keep verdicts that Slurm has not confirmed.
    bool drives = true;
    /// For one look at a run, which cannot wait for a witness.
    bool is_glance = false;
  };

  Judge(RunState& state, RunLink& link, const RunRequest& request, Poller& poller, Submitter& submitter)
      : state_(state), link_(link), request_(request), poller_(poller), submitter_(submitter) {}

  Powers powers;

  /// `target` is a job's key, or "all".
  void cancel(const std::string& target, const std::string& code);
  std::optional<RunLink::Ticket> send_cancels();
  void act();
  /// When `act` next has something to do without news.
  Clock::time_point next_due();

private:
  void mind_cancel(Slot& slot);
  void mind_wait(Slot& slot);
  void mind_queue_timeout(Slot& slot);
  void try_to_conclude(Slot& slot);
  void try_to_close(Slot& slot);
  void store_verdicts(Batch& batch);

  RunState& state_;
  RunLink& link_;
  const RunRequest& request_;
  Poller& poller_;
  Submitter& submitter_;
  Strings unsent_cancels_;
  Clock::time_point cancelled_at_;
  /// By batch: the last cause of a wait that the user was told.
  std::map<int, std::string> told_;
};

}  // namespace bridge
