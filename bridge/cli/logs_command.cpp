#include <algorithm>

#include "bridge/cli/log_printer.hpp"
#include "bridge/cli/named_pipeline.hpp"
#include "support/json.hpp"
#include "support/log.hpp"

namespace bridge::cli {
namespace {

constexpr std::size_t most_json_log_bytes = 16 << 20;

class LogKeeper final : public LogPrinter {
public:
  void on_log(const std::string& job, std::optional<int> task, std::string_view bytes) override {
    if (!selects(job, task)) return;
    logs_[{job, task}] += bytes;
    if ((size_ += bytes.size()) > most_json_log_bytes) {
      throw Error("the log is over the limit of " + format_bytes(most_json_log_bytes) + " for --json",
                  "drop --json");
    }
  }

  Json document() const {
    Json json;
    json["logs"] = Json::array();
    for (const auto& [source, text] : logs_) {
      Json& item = json["logs"].emplace_back();
      item["job"] = source.first;
      item["task"] = source.second ? Json(*source.second) : Json();
      item["text"] = text;
    }
    return json;
  }

private:
  std::map<std::pair<std::string, std::optional<int>>, std::string> logs_;
  std::size_t size_ = 0;
};

void select_logs(LogPrinter& printer, const Arguments& arguments, const RunRecord& run) {
  printer.names_jobs = run.jobs.size() > 1;
  printer.only_job = arguments.value("job");
  printer.only_task = arguments.integer("task", 0, INT32_MAX);
  bool is_found = !printer.only_job && !printer.only_task;
  for (const auto& job : run.jobs) {
    for (const auto& task : job.tasks) is_found |= printer.selects(job.name, task.task);
  }
  if (!is_found)
    throw Error("the run has no such job or task", "'slurm-bridge status " + run.run_id + "' lists them");
}

int show_logs(const Arguments& arguments) {
  const bool follows = arguments.has("follow");
  NamedPipeline pipeline(arguments);
  const Attachment attachment{.role = follows ? Role::driver : Role::follower, .reads_logs = true};
  auto parts = pipeline.attach_other_parts(attachment);
  parts.insert(parts.begin(), pipeline.run().attach(attachment));
  RunRecord run = parts[0]->record();
  for (std::size_t at = 1; at < parts.size(); ++at)
    std::ranges::copy(parts[at]->record().jobs, std::back_inserter(run.jobs));
  LogPrinter stream;
  LogKeeper keeper;
  LogPrinter& printer = arguments.has("json") ? keeper : stream;
  printer.ends_on_write_error = true;
  select_logs(printer, arguments, run);
  for (const auto& part : parts) follows ? part->run(printer) : part->glance(printer);
  if (arguments.has("json")) log::print(dump_json(keeper.document()) + "\n");
  return 0;
}

}  // namespace

Command logs_command() {
  return command_for_run("logs", "Print a run's log",
                         {{"follow", "", "Go on until the run ends; this counts as watching it"},
                          {"task", "N", "Only this task of an array"},
                          {"job", "NAME", "Only this job of a suite or a pipeline"},
                          json_flag()},
                         show_logs);
}

}  // namespace bridge::cli
