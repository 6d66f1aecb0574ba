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
    /// Throws if the job cannot be placed.
    virtual std::shared_ptr<JobRun> start(const Unit& unit) = 0;
    virtual void cancel(JobRun& job, const std::string& code) = 0;
    /// Throws if the expansion cannot run.
    virtual void accept(const Expansion& expansion) = 0;
  };

  Schedule(Unit pipeline, JobControl& control, ConcurrencyGroups& concurrency_groups);
  ~Schedule();

  /// Does all that is due.
  void advance();
  /// Cancels what runs, and starts nothing more.
  void cancel(const std::string& code);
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
  void expand(NodeRun& node, const UnitRun& parent);
  void advance_units(NodeRun& node, const Strings& groups);
  void cancel(UnitRun& run, const std::string& code);
  static void collect(const UnitRun& run, std::vector<JobResult>& results);

  JobControl& control_;
  ConcurrencyGroups& concurrency_groups_;
  std::unique_ptr<UnitRun> root_;
};

}  // namespace bridge::ci
