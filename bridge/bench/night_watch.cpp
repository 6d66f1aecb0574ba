#include "bridge/bench/night_watch.hpp"

#include <algorithm>

#include "bridge/bench/cluster_lab.hpp"
#include "bridge/bench/job_set.hpp"
#include "bridge/bench/journal.hpp"
#include "bridge/results/compare/folders.hpp"
#include "support/format_version.hpp"

namespace bridge::bench {

constexpr int examination_format_version = 1;

namespace {

/// Ends the open regressions that someone has accepted since, and takes what came before out of the nights.
std::vector<Regression> apply_accepts(Case& night) {
  std::vector<Regression> ended;
  for (auto& [cell, nights] : night.nights) {
    std::map<std::string, std::string> accepted_at;
    for (auto each = nights.rbegin(); each != nights.rend(); ++each) {
      std::erase_if(each->run.measurements,
                    [&](const results::Measurement& one) { return accepted_at.contains(one.name); });
      for (const auto& one : each->run.measurements) {
        if (one.is_accepted) accepted_at[one.name] = each->commit;
      }
      for (auto& known : night.known) {
        const Target& target = known.target;
        const bool has_begun =
            target.ends.next == each->commit ||
            (each + 1 == nights.rend() && std::ranges::count(nights, target.ends.next, &Night::commit) == 0);
        if (target.ends.cell != cell || target.is_failure || !known.mended_at.empty() || !has_begun ||
            !accepted_at.contains(target.benchmark))
          continue;
        known.mended_at = accepted_at[target.benchmark];
        known.is_accepted = true;
        ended.push_back(known);
      }
    }
  }
  return ended;
}

}  // namespace

NightWatch::NightWatch(Cluster& cluster, const BenchRequest& request, const History& history, fs::path folder)
    : cluster_(cluster), request_(request), history_(history), folder_(std::move(folder)) {}

void NightWatch::expect(const std::string& run_id, const std::vector<CellResult>& cells) const {
  Json note;
  note["format_version"] = examination_format_version;
  note["run_id"] = run_id;
  note["cells"] = Json::array();
  for (const auto& cell : cells) {
    if (cell.job.state == State::succeeded || is_own_failure(cell.job))
      note["cells"].push_back(cell.entry.system);
  }
  write_file(note_file(), dump_json(note));
}

NightWatch::Report NightWatch::examine_due_run() const {
  const Json note = Json::parse(read_file(note_file()), nullptr, false);
  check_document_version(note, examination_format_version, note_file(), "remove it");
  const std::string run_id = note.at("run_id");
  const auto examined = note.at("cells").get<std::set<std::string>>();
  const Suite& suite = request_.suite;
  const AlertBook book(request_);
  const std::vector<results::StoredRun> runs = history_.runs_up_to(run_id, {});

  Case night;
  night.comparison = results::compare_newest(runs, suite.rules);
  night.known = book.regressions();
  night.rules = suite.rules;
  night.confirms = suite.alerts.confirms;
  night.bisects = suite.alerts.bisects;
  std::set<std::string> labels;
  for (const auto& cell : suite.cells) labels.insert(cell.label);
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    const std::string& cell = run->entry.system;
    if (!examined.contains(cell) || !labels.contains(cell)) continue;
    auto& nights = night.nights[cell];
    if (nights.size() > results::nightly_history) continue;
    Night& added = *nights.emplace(nights.begin());
    added.commit = run->entry.commit;
    added.run = results::read_run(*run);
  }

  ClusterLab lab(cluster_, request_, folder_ / "trials", 0);
  GitAncestry ancestry(request_.checkout.top);
  Examination accepted;
  accepted.mended = apply_accepts(night);
  book.record(accepted, run_id);
  const Examination examination = examine(night, lab, ancestry);
  book.record(examination, run_id);
  dismiss();

  Report report;
  report.comparison = std::move(night.comparison);
  report.notes = examination.notes;
  report.warnings = examination.lasting_notes;
  append(report.notes, lab.warnings());
  const auto conclusions = results::Conclusions::load(request_.out);
  for (const auto& run : runs) {
    if (run.entry.run_id != run_id) continue;
    results::IndexEntry cell = run.entry;
    cell.site = request_.site_name;
    conclusions.apply_judgements(cell, suite.rules, report.comparison);
  }
  report.comparison.sort();
  try {
    close_journal(folder_ / "trials", cluster_);
  } catch (const Error& error) {
    report.warnings.emplace_back(error.what());
  }
  return report;
}

}  // namespace bridge::bench
