#include "bridge/cli/named_pipeline.hpp"
#include "support/json.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

RunRecord fetch_results(NamedRun& named) {
  if (const State state = named.glance().state; !has_ended(state)) {
    throw Error(fmt::format("the run {} is still {}", named.id(), state_name(state)),
                "'slurm-bridge wait " + named.id() + "' fetches its results when it ends");
  }
  Observer nobody;
  return named.attach({.fetches = true})->run(nobody);
}

int fetch_run(const Arguments& arguments) {
  NamedPipeline pipeline(arguments);
  const RunRecord run = pipeline ? pipeline.fetch() : fetch_results(pipeline.run());
  log::print(arguments.has("json") ? dump_json(run_to_json(run)) + "\n" : "");
  for (const auto& path : run.fetched) log::info("fetched {}", path);
  if (!run.fetch_error.empty()) throw Error(run.fetch_error, run.hint);
  if (run.fetched.empty()) log::info("the run has no results");
  return 0;
}

}  // namespace

Command fetch_command() {
  return command_for_run("fetch", "Bring back the results of a run that has ended",
                         {fetch_to_flag(), json_flag()}, fetch_run,
                         "It exits 0 if the results arrive, whatever became of the job.");
}

}  // namespace bridge::cli
