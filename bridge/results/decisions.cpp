#include "bridge/results/decisions.hpp"

#include "bridge/results/index.hpp"
#include "support/json.hpp"

namespace bridge::results {
namespace {

template <typename Record, typename Visit>
void for_each_decision_field(Record& decision, const Visit& visit) {
  visit("id", decision.id);
  visit("kind", decision.kind);
  visit("time", decision.time);
  visit("reason", decision.reason);
  visit("commit", decision.commit);
  visit("run_id", decision.run_id);
  visit("day", decision.day);
  visit("measured_until", decision.measured_until);
  visit("suite", decision.suite);
  visit("cell", decision.cell);
  visit("benchmark", decision.benchmark);
  visit("from", decision.from);
  visit("to", decision.to);
  visit("files", decision.files);
  visit("undoes", decision.undoes);
}

}  // namespace

std::string Decision::summary() const {
  std::string text = kind;
  const auto add = [&](const char* lead, const std::string& value) {
    text += value.empty() ? "" : lead + value;
  };
  add(" ", benchmark);
  add(" of ", cell);
  add(" at ", commit.substr(0, 7));
  add(" in the run ", run_id);
  add(" on ", day);
  add(" ", from);
  add(" to ", to);
  add(" ", files.size() > 1 ? std::to_string(files.size()) + " files" : join(files, ""));
  add(" ", undoes);
  add(": ", reason);
  return text;
}

Json decision_to_json(const Decision& decision) {
  Json json;
  for_each_decision_field(decision, [&](const char* name, const auto& field) {
    if (field != std::decay_t<decltype(field)>()) json[name] = field;
  });
  return json;
}

Decision decision_from_json(const Json& json) {
  Decision decision;
  for_each_decision_field(decision, [&](const char* name, auto& field) {
    if (json.contains(name)) json[name].get_to(field);
  });
  return decision;
}

std::string renamed_cell(const Decisions& decisions, std::string name) {
  for (const auto& decision : decisions) {
    if (decision.kind == "rename-cell" && decision.from == name) name = decision.to;
  }
  return name;
}

bool is_about_cell(const Decision& decision, const Decisions& all, const IndexEntry& entry,
                   const std::string& cell) {
  return (decision.suite.empty() || decision.suite == entry.suite) &&
         (decision.cell.empty() || renamed_cell(all, decision.cell) == cell);
}

bool is_about_run(const Decision& drop, const IndexEntry& entry) {
  return (drop.commit.empty() || drop.commit == entry.commit) &&
         (drop.run_id.empty() || drop.run_id == entry.run_id) &&
         (drop.day.empty() || format_utc(entry.measured_at).starts_with(drop.day)) &&
         (entry.run_id.empty() || entry.measured_at <= drop.measured_until);
}

}  // namespace bridge::results
