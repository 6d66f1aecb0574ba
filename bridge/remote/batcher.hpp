#pragma once

#include <set>

#include "bridge/job/run_request.hpp"
#include "bridge/remote/run_link.hpp"
#include "bridge/remote/run_state.hpp"

namespace bridge {

/// Stages the jobs that are due, and publishes them in the run's folder as batches. Whoever publishes a
/// number first owns it, so two bridges on one run never both submit a task.
class Batcher {
public:
  Batcher(RunState& state, RunLink& link, const RunRequest& request)
      : state_(state), link_(link), request_(request) {}

  /// Sends the requests and does not await them.
  void publish_due();
  /// The first number that another bridge has turned out to own, once.
  std::optional<int> take_conflict() { return std::exchange(conflict_, std::nullopt); }

private:
  struct Due {
    TrackedJob* job;
    std::optional<int> task;
    int attempt;
  };

  std::vector<Due> due_tasks();
  std::size_t bundle_limit() const;
  void stage(TrackedJob& job);
  void publish(const std::vector<Due>& members);

  RunState& state_;
  RunLink& link_;
  const RunRequest& request_;
  std::map<std::shared_ptr<const Stage>, Strings> packs_;
  /// Attempts whose damaged stage has been sent again.
  std::set<const Slot*> damaged_;
  std::optional<int> conflict_;
};

/// Cancels the earlier members of a group. `target` is a job's key, or "all" for the run.
void join_group(RunLink& link, const std::string& project, const std::string& group,
                const std::string& target);

}  // namespace bridge
