#pragma once

#include "bridge/job/run_request.hpp"
#include "bridge/remote/run_link.hpp"
#include "bridge/remote/run_state.hpp"

namespace bridge {

/// Gets published batches into the queue, a try at a time. A try runs detached on the login node and under a
/// number that only one bridge can take; from the second on, it looks in the queue first.
class Submitter {
public:
  Submitter(RunState& state, RunLink& link, const RunRequest& request)
      : state_(state), link_(link), request_(request) {}

  /// Starts the tries that are due, and concludes the slots of batches that Slurm will not have.
  void act();
  /// When a try is next due.
  Clock::time_point next_due() const;
  /// A job has ended, so a batch that waits for room may fit now.
  void hurry();
  /// Lets a pending batch use the nodes that only the bridge kept it from. False if there are none.
  bool lift_avoidance(Batch& batch);

private:
  struct Progress {
    Strings excluded;
    Strings avoided;
    bool uses_learnt = false;
    int launched = 0;
    int answered = 0;
    int silent_tries = 0;
    std::optional<Clock::time_point> retry_at;
    std::optional<Clock::time_point> unreachable_since;
    Milliseconds pause{0};
    bool is_reported = false;
    bool is_lifted = false;
  };

  /// With the files of names on the cluster read.
  Strings excluded_nodes(const Batch& batch);
  Progress& progress_of(const Batch& batch);
  void act_on(Batch& batch, Progress& progress);
  void launch(Batch& batch, Progress& progress);
  void handle_setback(Batch& batch, Progress& progress);
  void retry_later(Progress& progress, const std::string& why);
  bool drop_unknown_nodes(const Batch& batch, Progress& progress);
  void refuse(Batch& batch, const std::string& code, const std::string& reason, const std::string& hint);
  std::string inventory();

  RunState& state_;
  RunLink& link_;
  const RunRequest& request_;
  /// By token.
  std::map<std::string, Progress> progress_;
};

}  // namespace bridge
