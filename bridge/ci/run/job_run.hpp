#pragma once

#include "bridge/ci/compile/script.hpp"
#include "bridge/ci/run/sources.hpp"
#include "bridge/job/job_spec.hpp"
#include "bridge/job/record.hpp"

namespace bridge::ci {

/// What a step has said with `::error`, `::warning` or `::notice`: its level and message, and where given its
/// title, file, line, endline, col and endcolumn.
using Annotation = Variables;

/// How a job, or a part of the pipeline that made none, has ended.
struct JobResult {
  std::string name;
  /// As in `Outcome`.
  std::string result;
  std::string reason;
  std::string hint;
  /// It failed, and the pipeline lets it.
  bool tolerated = false;
  /// The bridge, its input or the cluster failed, not the job.
  bool is_fault = false;
  bool local = false;
  Expr outputs = Expr::object({});
  std::string summary;
  /// One for each allocation and each retry.
  std::vector<JobRecord> allocations;
  std::vector<Annotation> annotations;
  /// See `Job::key`. Empty for what has made no job.
  std::string key;
  /// The earlier run that it has passed in, if it was not run again.
  std::string reused_from;
};

/// Takes one job through its allocations and retries. It starts nothing itself.
class JobRun {
public:
  JobRun(std::string name, Job job, Label placement, const Invocation& invocation, std::string project);

  /// What to run next; nothing once the job has ended.
  std::optional<JobSpec> next(Sources& sources);
  /// Records how the job from the last call of `next` has ended.
  void take(const JobRecord& record);
  /// No further allocation will start.
  void cancel(const std::string& reason);
  void fail(const Error& error);
  /// Notes that the bridge could not serve a request of the running job. The job then ends as a fault,
  /// whatever it does next.
  void note_fault(const Error& error);
  /// The value of an expression that the script cannot work out. `request` is what it has sent.
  std::string answer(const std::string& request) const;
  /// Ends the job with the result that an earlier bridge has recorded.
  void restore(JobResult result) { result_ = std::move(result); }
  /// Steps that the job has added, for the schedule to take.
  struct AddedSteps {
    Unit unit;
    bool replaces = false;
  };
  void add_steps(AddedSteps steps) { added_.push_back(std::move(steps)); }
  std::vector<AddedSteps> take_added_steps() { return std::exchange(added_, {}); }

  const Job& job() const { return job_; }
  const Label& placement() const { return placement_; }
  bool has_ended() const { return !result_.result.empty(); }
  const JobResult& result() const { return result_; }
  /// The engine's name for what is running; empty between allocations.
  const std::string& running() const { return running_; }

private:
  bool has_work(const Allocation& allocation);
  JobSpec make_spec(Sources& sources);
  bool read_report(const JobRecord& record);
  void conclude();
  void read_outputs();

  Job job_;
  Label placement_;
  const Invocation& invocation_;
  std::string project_;
  std::vector<Allocation> allocations_;
  std::size_t next_ = 0;
  Strings secret_names_;
  Variables secret_values_;
  /// The job's values after its last allocation.
  Variables job_values_;
  bool has_report_ = false;
  std::vector<Expr> questions_;
  int retries_ = 0;
  std::map<const ExitRule*, int> retries_of_rule_;
  std::string running_;
  std::string cancel_reason_;
  /// Whether it was cancelled with allocations still to come.
  bool is_cut_short_ = false;
  /// The first allocation of this try that did not succeed.
  std::optional<JobRecord> failure_;
  std::optional<Error> fault_;
  std::vector<AddedSteps> added_;
  JobResult result_;
};

}  // namespace bridge::ci
