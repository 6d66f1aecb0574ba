#pragma once

#include "bridge/remote/run_state.hpp"
#include "transfer/remote_shell.hpp"

namespace bridge {

/// Decides when Slurm is asked, and reads its answers into the slots. One question serves every slot, and a
/// job whose heartbeat moves needs none.
class Poller {
public:
  struct Question {
    /// The arguments of the shell function `query`.
    Strings arguments;
    std::vector<Slot*> slots;
    /// Whether the answer has every job of the account.
    bool lists_all_jobs = false;
  };

  Poller(RunState& state, std::string run_id) : state_(state), run_id_(std::move(run_id)) {}

  /// A slot's events have grown from `before`.
  void note_events(Slot& slot, const Events& before);
  void note_life(Slot& slot) const;
  void ask_soon(Slot& slot, Milliseconds delay) const;

  Clock::time_point next_due();
  /// No slots if nothing has been submitted. `is_for_exit`: it will be asked only if an exit event comes.
  Question question(bool is_for_exit = false);
  void read_answer(const Question& question, const Reply& reply);
  /// Whether the verdict should wait a moment for accounting to have the peak memory.
  bool awaits_accounting(const Slot& slot) const;

private:
  void note_nodes(Slot& slot, const Strings& failed_nodes) const;
  void schedule(Slot& slot);

  RunState& state_;
  std::string run_id_;
  Clock::time_point asked_at_;
  bool has_accounting_ = true;
};

}  // namespace bridge
