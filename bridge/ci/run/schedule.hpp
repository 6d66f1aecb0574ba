#pragma once

#include "bridge/ci/run/concurrency.hpp"
#include "bridge/ci/run/job_run.hpp"

namespace bridge::ci {

/// Decides what of a pipeline starts and stops when: needs, conditions, fail-fast, max-parallel and
/// concurrency.
class Schedule {
public:
  /// Carries out the schedule's decisions.
  class JobControl {
  public:
    virtual ~JobControl() = default;
    /// False holds new jobs back for now.
    virtual bool may_start() const = 0;
    /// Whether an earlier bridge of this run has started the job, which may then be in the queue.
    virtual bool was_started(const Job& job) const = 0;
    /// Throws if the job cannot be placed. `may_reuse` is false if something that it needs has run anew, so
    /// that an earlier run's result does not hold.
    virtual std::shared_ptr<JobRun> start(const Unit& unit, bool may_reuse) = 0;
    virtual void cancel(JobRun& job, const std::string& code) = 0;
    /// Throws if the expansion cannot run.
    virtual void accept(const Expansion& expansion) = 0;
    /// A unit is about to leave its concurrency groups. `cancel_code` is empty unless it was cancelled.
    virtual void note_leaving(const std::string& unit, const std::string& cancel_code) = 0;
    /// What `note_leaving` has been told by an earlier bridge of this run.
    virtual std::optional<std::string> has_left(const std::string& unit) const = 0;
  };

  Schedule(Unit pipeline, JobControl& control, ConcurrencyGroups& concurrency_groups);
  ~Schedule();

  /// Does all that is due.
  void advance();
  /// Takes up what earlier bridges have started, and does nothing else. A cancel or a failure must find those
  /// jobs.
  void replay();
  /// Cancels what runs. Of what has not begun, only jobs whose condition asks for it still run.
  void cancel(const std::string& code);
  /// Cancels those too.
  void abort(const std::string& code);
  bool has_ended() const;
  /// Why the whole pipeline was cancelled; empty if it was not.
  const std::string& cancel_code() const;
  /// In the order of the file.
  std::vector<JobResult> results() const;

private:
  struct UnitRun;
  struct NodeRun;

  void advance(UnitRun& run, const Strings& outer_groups);
  bool enter_groups(UnitRun& run, const Strings& outer_groups);
  void advance_nodes(UnitRun& run, const Strings& groups);
  bool has_needs_met(NodeRun& node, UnitRun& parent);
  NodeRun* find_node(UnitRun& run, const std::string& id);
  void expand(NodeRun& node, UnitRun& parent);
  void fail_fast(NodeRun& node);
  void advance_units(NodeRun& node, const Strings& groups);
  void take_added_steps(NodeRun& node, UnitRun& run);
  void conclude(NodeRun& node);
  void leave_groups(UnitRun& run);
  void cancel(UnitRun& run, const std::string& code);
  bool refuse_endless_wait(UnitRun& run);
  static void collect(const UnitRun& run, std::vector<JobResult>& results);

  JobControl& control_;
  ConcurrencyGroups& concurrency_groups_;
  std::unique_ptr<UnitRun> root_;
  bool is_replaying_ = false;
  bool is_aborted_ = false;
  /// Within one pass: whether a node has begun or ended, and whether a job runs or waits to.
  bool has_changed_ = false;
  bool has_open_job_ = false;
};

}  // namespace bridge::ci
