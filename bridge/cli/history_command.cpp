#include "bridge/cli/command.hpp"
#include "bridge/history/history.hpp"
#include "support/json.hpp"
#include "support/log.hpp"
#include "support/table.hpp"

namespace bridge::cli {
namespace {

int show_history(const Arguments& arguments) {
  const auto runs = remembered_runs(arguments.value("project").value_or(""), "",
                                    arguments.integer("limit", 1, 1'000'000).value_or(50));
  Json json;
  json["runs"] = Json::array();
  TextTable table({{"RUN"},
                   {"WHEN"},
                   {"SITE", TextTable::Fit::shrink},
                   {"JOB"},
                   {"NAME", TextTable::Fit::shrink},
                   {"STATE"},
                   {"EXIT"}});
  for (const auto& run : runs) {
    const RunRecord& record = run.record;
    json["runs"].emplace_back(run_to_json(record))["kind"] = run.kind;
    table.add({record.run_id, format_utc(run.first_seen), record.site, record.job_id,
               run.kind == "submit" ? record.name : run.kind, std::string(state_name(record.state)),
               record.exit_code ? std::to_string(*record.exit_code) : ""});
  }
  log::print(arguments.has("json") ? dump_json(json) + "\n"
             : runs.empty()        ? "No runs yet.\n"
                                   : table.render());
  return 0;
}

}  // namespace

Command history_command() {
  return {
      .name = "history",
      .summary = "List this machine's runs, newest first",
      .flags = {{"limit", "N", "At most this many (default 50)"},
                {"project", "NAME", "Only this project's"},
                json_flag()},
      .details = "It shows what this machine last saw, without connecting; status brings a run up to date.",
      .run = show_history};
}

}  // namespace bridge::cli
