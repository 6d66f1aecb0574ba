#include "bridge/cli/named_run.hpp"
#include "bridge/remote/run_calls.hpp"
#include "support/json.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

int cancel_run(const Arguments& arguments) {
  NamedRun named(arguments);
  std::unique_ptr<Coordinator> coordinator;
  try {
    coordinator = named.attach({});
  } catch (const DamagedRun& error) {
    RunLink link(named.cluster(), named.id());
    const Strings ids = cancel_unrecorded(link);
    if (ids.empty() && arguments.has("if-exists")) return 0;
    if (ids.empty()) throw;
    RunRecord run;
    static_cast<TaskRecord&>(run) = cancelled_outcome("cancelled");
    run.run_id = named.id();
    run.job_id = ids.front();
    if (arguments.has("json")) log::print(dump_json(run_to_json(run)) + "\n");
    log::info("{}; cancelled job {}, which the queue still had", error.what(), join(ids, ", "));
    return 0;
  }
  const RunRecord run = coordinator->cancel_attached();
  if (arguments.has("json")) log::print(dump_json(run_to_json(run)) + "\n");
  log::info("{}: {}", run.run_id, has_ended(run.state) ? outcome_line(run) : "cancelled; Slurm is ending it");
  return 0;
}

}  // namespace

Command cancel_command() {
  return command_for_run(
      "cancel", "Cancel a run's jobs, and remove its secrets",
      {{"if-exists", "", "Succeed also if there is no such run, as a clean-up step should"}, json_flag()},
      cancel_run, "A run that has ended keeps its outcome.");
}

}  // namespace bridge::cli
