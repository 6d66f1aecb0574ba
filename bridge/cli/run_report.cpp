#include "bridge/cli/run_report.hpp"

#include <fstream>

#include "bridge/engine/verdict.hpp"
#include "bridge/run/coordinator.hpp"
#include "support/error.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"

namespace bridge::cli {
namespace {

/// A link or a device, such as /dev/stdout, must not be replaced by a rename.
bool is_replaceable(const fs::path& file) {
  const auto status = symlink_status(file);
  return !exists(status) || is_regular_file(status);
}

void write_result(const fs::path& file, const RunRecord& run) {
  const std::string text = dump_json(run_to_json(run)) + "\n";
  if (is_replaceable(file)) return write_file(file, text);
  if (!(std::ofstream(file) << text << std::flush)) throw system_error("cannot write " + file.string());
}

void print_outcome(const RunRecord& run) {
  if (run.state == State::rejected) return log::failure(run.reason, run.hint);
  if (!has_ended(run.state)) return;
  if (!run.fetched.empty()) {
    log::info("fetched {}", run.fetched.size() <= 3 ? join(run.fetched, ", ")
                                                    : fmt::format("{} files", run.fetched.size()));
  }
  if (run.successors && !run.successors->empty())
    log::info(
        "it has submitted job {}, which the bridge does not follow; the working folder stays on the cluster",
        join(*run.successors, ", "));
  if (!run.fetch_error.empty()) log::failure(run.fetch_error, run.hint);
  const std::string advice = run.hint.empty() || !run.fetch_error.empty() ? "" : "; " + run.hint;
  log::write(run.state == State::succeeded ? log::Level::info : log::Level::error,
             outcome_line(run) + advice);
}

/// The job's own state stands, if there is a job.
void note_failure(RunRecord& run, const std::string& reason, const std::string& hint) {
  log::failure(reason, hint);
  if (run.job_id.empty() && !has_ended(run.state)) run.state = State::rejected;
  run.exit_code = exit_bridge_failure;
  run.reason = reason;
  run.reason_code = "bridge_failed";
  run.hint = hint;
}

}  // namespace

Flag result_flag() {
  return {"result", "FILE", "Write the run's record as JSON, however it ends"};
}

int report_run(const Arguments& arguments, const std::function<void(RunRecord&)>& work,
               const std::function<void(const RunRecord&)>& also) {
  RunRecord run;
  const auto result = arguments.value("result");
  // An earlier run's success must not stand there if this bridge is killed.
  if (result && is_replaceable(*result)) write_result(*result, run);
  catch_interrupts();
  try {
    work(run);
    print_outcome(run);
  } catch (const Interrupted&) {
    if (run.job_id.empty()) static_cast<TaskRecord&>(run) = cancelled_outcome(signal_cancel_code());
    run.exit_code = 128 + interrupt_signal();
  } catch (const Error& error) {
    note_failure(run, error.what(), error.hint());
  } catch (const std::exception& error) {
    note_failure(run, error.what(), "");
  }
  if (result) write_result(*result, run);
  if (arguments.has("json")) log::print(dump_json(run_to_json(run)) + "\n");
  if (also) also(run);
  return run.exit_code.value_or(0);
}

}  // namespace bridge::cli
