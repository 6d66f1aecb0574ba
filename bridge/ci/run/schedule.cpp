#include "bridge/ci/run/schedule.hpp"

#include <algorithm>

#include "bridge/engine/verdict.hpp"
#include "support/log.hpp"

namespace bridge::ci {

struct Schedule::NodeRun {
  const Node* node = nullptr;
  bool is_expanded = false;
  std::size_t max_parallel = 0;
  bool fail_fast = false;
  std::vector<std::unique_ptr<UnitRun>> units;
  /// Stands for a node that has made no unit.
  std::optional<JobResult> own_result;
  std::optional<Outcome> outcome;
};

struct Schedule::UnitRun {
  explicit UnitRun(Unit given) : unit(std::move(given)) {
    for (const auto& node : unit.nodes) nodes.push_back({&node});
  }

  Unit unit;
  bool has_begun = false;
  std::vector<ConcurrencyGroups::Membership*> memberships;
  std::shared_ptr<JobRun> job;
  std::vector<NodeRun> nodes;
  Outcomes outcomes;
  std::string cancel_code;
  /// Stands for a job that never started, or for a workflow whose outputs cannot be worked out.
  std::optional<JobResult> own_result;
  std::optional<Outcome> outcome;
};

namespace {

JobResult fault_of(const std::string& name, const Error& error) {
  log::failure(name + ": " + error.what(), error.hint());
  return {.name = name, .result = "failure", .reason = error.what(), .hint = error.hint(), .is_fault = true};
}

JobResult cancelled_before_start(const std::string& name, const std::string& code) {
  return {.name = name, .result = "cancelled", .reason = cancelled_outcome(code).reason};
}

Outcome outcome_for_later_jobs(const JobResult& job) {
  return {Expr::text(job.tolerated ? "success" : job.result), job.outputs};
}

/// The worst of them. `of_none` is for an empty list.
Expr combined_result(const Strings& results, const std::string& of_none) {
  for (const char* result : {"failure", "cancelled", "success", "skipped"}) {
    if (contains_item(results, result)) return Expr::text(result);
  }
  return Expr::text(of_none);
}

}  // namespace

Schedule::Schedule(Unit pipeline, JobControl& control, ConcurrencyGroups& concurrency_groups)
    : control_(control),
      concurrency_groups_(concurrency_groups),
      root_(std::make_unique<UnitRun>(std::move(pipeline))) {}

Schedule::~Schedule() = default;

void Schedule::advance() {
  advance(*root_, {});
}

void Schedule::cancel(const std::string& code) {
  cancel(*root_, code);
}

bool Schedule::has_ended() const {
  return root_->outcome.has_value();
}

const std::string& Schedule::cancel_code() const {
  return root_->cancel_code;
}

void Schedule::cancel(UnitRun& run, const std::string& code) {
  if (run.outcome || !run.cancel_code.empty()) return;
  run.cancel_code = code;
  if (run.job) control_.cancel(*run.job, code);
  for (auto& node : run.nodes) {
    for (auto& unit : node.units) cancel(*unit, code);
  }
}

/// Joins the unit's concurrency groups one by one, and returns whether it may run. It skips `outer_groups`,
/// which its own workflow already holds.
bool Schedule::enter_groups(UnitRun& run, const Strings& outer_groups) {
  std::size_t held = 0;
  Strings groups = outer_groups;
  for (const auto& concurrency : run.unit.concurrency) {
    if (contains_item(groups, concurrency.group)) continue;
    groups.push_back(concurrency.group);
    if (held == run.memberships.size()) run.memberships.push_back(&concurrency_groups_.join(concurrency));
    if (run.memberships[held]->admission == Admission::superseded) cancel(run, "superseded");
    if (run.memberships[held++]->admission != Admission::admitted) return false;
  }
  return true;
}

void Schedule::advance(UnitRun& run, const Strings& outer_groups) {
  if (run.outcome) return;
  run.has_begun = true;
  if (run.cancel_code.empty() && !enter_groups(run, outer_groups) && run.cancel_code.empty()) return;
  if (!run.unit.job) {
    Strings groups = outer_groups;
    for (const auto& concurrency : run.unit.concurrency) groups.push_back(concurrency.group);
    advance_nodes(run, groups);
  } else if (!run.job && !run.cancel_code.empty()) {
    run.own_result = cancelled_before_start(run.unit.name, run.cancel_code);
  } else if (!run.job) {
    try {
      run.job = control_.start(run.unit);
    } catch (const Error& error) {
      run.own_result = fault_of(run.unit.name, error);
    }
  }
  if (run.own_result) run.outcome = outcome_for_later_jobs(*run.own_result);
  if (run.job && run.job->has_ended()) run.outcome = outcome_for_later_jobs(run.job->result());
  for (; run.outcome && !run.memberships.empty(); run.memberships.pop_back())
    concurrency_groups_.leave(*run.memberships.back());
}

void Schedule::advance_nodes(UnitRun& run, const Strings& groups) {
  Strings results;
  for (auto& node : run.nodes) {
    const auto has_outcome = [&](const std::string& id) { return run.outcomes.contains(id); };
    if (!node.is_expanded && std::ranges::all_of(node.node->needs, has_outcome)) expand(node, run);
    if (node.is_expanded && !node.outcome) advance_units(node, groups);
    if (!node.outcome) continue;
    run.outcomes.emplace(node.node->id, *node.outcome);
    results.push_back(node.outcome->result.to_text());
  }
  if (results.size() < run.nodes.size()) return;
  try {
    run.outcome = {combined_result(results, "skipped"),
                   run.unit.outputs ? run.unit.outputs(run.outcomes) : Expr::object({})};
  } catch (const Error& error) {
    run.own_result = fault_of(run.unit.name, error);
  }
}

void Schedule::expand(NodeRun& node, const UnitRun& parent) {
  node.is_expanded = true;
  const std::string& name = node.node->name;
  try {
    if (!parent.cancel_code.empty()) {
      node.own_result = cancelled_before_start(name, parent.cancel_code);
    } else if (Expansion expansion = node.node->expand(parent.outcomes, Reading::for_run);
               !expansion.condition.truthy()) {
      node.own_result = {.name = name,
                         .result = expansion.fails_pipeline ? "failure" : expansion.otherwise,
                         .reason = expansion.reason};
    } else {
      control_.accept(expansion);
      node.max_parallel = expansion.max_parallel;
      node.fail_fast = expansion.fail_fast;
      for (auto& unit : expansion.units) node.units.push_back(std::make_unique<UnitRun>(std::move(unit)));
      if (node.units.empty()) node.own_result = {.name = name, .result = "success"};
    }
  } catch (const Error& error) {
    node.own_result = fault_of(name, error);
  }
  if (node.own_result) node.outcome = outcome_for_later_jobs(*node.own_result);
}

void Schedule::advance_units(NodeRun& node, const Strings& groups) {
  const auto is_active = [](const auto& unit) { return unit->has_begun && !unit->outcome; };
  // What has begun goes first, so that a failure is seen before the next one would start.
  for (const bool starts : {false, true}) {
    for (auto& unit : node.units) {
      if (unit->outcome || unit->has_begun == starts) continue;
      const bool is_full =
          starts && node.max_parallel > 0 &&
          std::cmp_greater_equal(std::ranges::count_if(node.units, is_active), node.max_parallel);
      if (is_full && unit->cancel_code.empty()) continue;
      advance(*unit, groups);
      if (!node.fail_fast || !unit->outcome || unit->outcome->result.to_text() != "failure") continue;
      for (auto& other : node.units) cancel(*other, "fail_fast");
    }
  }
  Strings results;
  Expr outputs = Expr::object({});
  for (const auto& unit : node.units) {
    if (!unit->outcome) return;
    results.push_back(unit->outcome->result.to_text());
  }
  for (const auto& unit : node.units) outputs = merge_outputs(outputs, unit->outcome->outputs);
  node.outcome = {combined_result(results, "success"), outputs};
}

void Schedule::collect(const UnitRun& run, std::vector<JobResult>& results) {
  for (const auto& node : run.nodes) {
    if (node.own_result && !node.node->name.empty()) results.push_back(*node.own_result);
    for (const auto& unit : node.units) collect(*unit, results);
  }
  if (run.own_result) results.push_back(*run.own_result);
  if (run.job) results.push_back(run.job->result());
}

std::vector<JobResult> Schedule::results() const {
  std::vector<JobResult> all;
  collect(*root_, all);
  return all;
}

}  // namespace bridge::ci
