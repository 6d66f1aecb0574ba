#include "bridge/bench/cluster_lab.hpp"

#include <algorithm>

#include "bridge/bench/against.hpp"
#include "bridge/bench/job_set.hpp"
#include "bridge/bench/journal.hpp"
#include "bridge/results/result_folder.hpp"
#include "schedulers/slurm/values.hpp"
#include "support/json.hpp"
#include "support/shell.hpp"
#include "support/signals.hpp"

namespace bridge::bench {
namespace {

class TrialLogs final : public Observer {
public:
  explicit TrialLogs(fs::path folder) : folder_(std::move(folder)) {}

  void on_log(const std::string& job, std::optional<int> /*task*/, std::string_view bytes) override {
    const fs::path file = folder_ / (cell_folder(job) + ".log");
    try {
      if (opened_.insert(job).second) write_file(file, "");
      append_file(file, bytes);
    } catch (const Error& error) {
      // An error here would cancel the jobs.
      log::debug("{}", error.what());
    }
  }

  void on_finished(const JobRecord& job) override {
    if (!job.succeeded()) log::info("{}: {}", job.name, outcome_line(job));
  }

private:
  fs::path folder_;
  std::set<std::string> opened_;
};

/// A result that cannot be read fails its turn, as it would fail a cell.
Trial::Turn read_turn(const fs::path& folder) {
  results::StoredRun stored;
  stored.may_be_opaque = true;
  for (const auto& name : fs::is_directory(folder) ? results::visible_files(folder) : Strings()) {
    if (results::may_hold_results(folder / name)) stored.files.push_back(folder / name);
  }
  try {
    Trial::Turn turn(std::in_place);
    for (auto& measurement : results::read_run(stored).measurements) {
      if (!measurement.failure) measurement.samples = {measurement.centre()};
      const std::string name = log::mask(measurement.name);
      turn->emplace(name, std::move(measurement));
    }
    return turn;
  } catch (const Error& error) {
    log::debug("{}", error.what());
    return std::nullopt;
  }
}

/// A step that has begun and not ended is what has used up the job's time or memory.
Trial::Side read_side(const fs::path& rounds, std::string_view name) {
  std::vector<std::pair<std::string, bool>> steps;
  std::string unended;
  for (const auto& line : split_lines(read_file(rounds / "steps", 1 << 20))) {
    const Strings words = split(line, ' ');
    if (words.size() != 3 || words[0] != name) continue;
    unended = words[2] == "begun" ? words[1] : "";
    if (unended.empty()) steps.emplace_back(words[1], words[2] == "done");
  }
  // Later on, it may be only the last of several slow turns.
  if (unended == "build" || unended == "1") steps.emplace_back(unended, false);
  Trial::Side side;
  for (const auto& [step, has_worked] : steps) {
    if (step == "build")
      side.failed_to_build = !has_worked;
    else
      side.turns.push_back(has_worked && parse_integer(step) ? read_turn(rounds / name / step)
                                                             : std::nullopt);
  }
  return side;
}

Trial read_trial(const std::string& fault, const fs::path& folder) {
  Trial trial;
  trial.fault = fault;
  if (!fault.empty()) return trial;
  trial.base = read_side(folder / "rounds", base_side);
  trial.next = read_side(folder / "rounds", next_side);
  return trial;
}

std::string fault_of(const JobRecord& job) {
  const bool has_run =
      job.succeeded() || job.state == State::out_of_memory || job.reason_code == "time_limit";
  if (has_run && job.fetch_error.empty() && contains_item(job.fetched, "rounds/steps")) return "";
  return job.fetch_error.empty() ? outcome_line(job) : job.fetch_error;
}

}  // namespace

ClusterLab::ClusterLab(Cluster& cluster, const BenchRequest& request, fs::path journal, int width)
    : cluster_(cluster), request_(request), journal_(std::move(journal)), width_(width) {}

fs::path ClusterLab::logs_folder() const {
  return request_.out / "logs" / cell_folder(request_.suite.name) / "trials";
}

CellJob ClusterLab::trial_job(const Pairing& pairing, std::size_t number) const {
  const Cell& cell = *std::ranges::find(request_.suite.cells, pairing.cell, &Cell::label);
  const Revision base{pairing.base, ""};
  const Revision next{pairing.next, ""};
  CellJob trial = job_for_pair(request_, cell, base, next, "bench/trial.sh", cluster_.site());
  JobSpec& job = trial.job;
  job.name =
      fmt::format("{} {} {} {}", job.name, pairing.base.substr(0, 7), pairing.next.substr(0, 7), number);
  // What one commit has built must not be measured as another's.
  job.kept_workspace.clear();
  std::int64_t seconds = slurm::TimeLimit::parse(job.options.get("time").value_or("0")).seconds().value_or(0);
  if (seconds > 0 && doubles_time_) job.options.set("time", std::to_string(((seconds *= 2) + 59) / 60));
  job.command = {request_.checkout.subfolder(), std::to_string(pairs_), std::to_string(seconds)};
  return trial;
}

std::vector<JobRecord> ClusterLab::run_round(const std::vector<Pairing>& pairings, const fs::path& folder,
                                             const std::string& run_id) {
  const auto work_tree = stage_work_tree(request_, cluster_.site());
  std::map<std::string, CommitTree> trees;
  const auto stage_of = [&](const std::string& commit) {
    return trees.try_emplace(commit, request_.checkout, commit, *work_tree, request_.suite.include)
        .first->second.stage();
  };
  RunRequest run = run_request_for(request_, run_id);
  if (width_ > 0 && (run.max_parallel == 0 || width_ < run.max_parallel)) run.max_parallel = width_;
  TrialLogs logs(logs_folder());
  JobSet jobs(cluster_, run, logs);
  jobs.tolerates_failed_builds = true;
  std::map<Pairing, std::vector<std::shared_ptr<const Stage>>> stages;
  for (std::size_t i = 0; i < pairings.size(); ++i) {
    const Pairing& pairing = pairings[i];
    auto& both = stages[{"", pairing.base, pairing.next}];
    if (both.empty())
      both = {stage_side(base_side, *stage_of(pairing.base)), stage_side(next_side, *stage_of(pairing.next))};
    CellJob trial = trial_job(pairing, i + 1);
    trial.job.stages = both;
    trial.job.fetch_to = folder / std::to_string(i);
    jobs.add(std::move(trial), [&](const Build& build) { return stage_of(build.commit); });
    check_interrupt();
  }
  if (warnings_.empty()) warnings_ = trees.begin()->second.warnings();
  log::info("round {}, run {}: {} pair{} of commits", round_, run_id, pairings.size(),
            pairings.size() == 1 ? "" : "s");
  std::vector<JobRecord> records = jobs.run().jobs;
  if (interrupt_signal() != 0) throw Interrupted();
  for (std::size_t i = 0; i < pairings.size(); ++i) {
    const Cell& cell = *std::ranges::find(request_.suite.cells, pairings[i].cell, &Cell::label);
    for (const auto& [side, commit] :
         {std::pair(base_side, pairings[i].base), std::pair(next_side, pairings[i].next)}) {
      take_round_metrics(plan_cell(request_.suite, cell, commit).metrics, side, folder / std::to_string(i),
                         records[i].fetched, logs_folder() / (cell_folder(records[i].name) + ".log"));
    }
  }
  return records;
}

std::vector<Trial> ClusterLab::measure(const std::vector<Pairing>& pairings, Length length) {
  const int full = request_.suite.rounds;
  pairs_ = length == Length::full ? full : std::min(full, std::max(Effect::fewest_pairs, full * 2 / 3));
  Strings identity{request_.suite.fingerprint, shell_join(request_.options.arguments()),
                   std::to_string(pairs_), std::to_string(++round_)};
  for (const auto& [cell, base, next] : pairings) append(identity, {cell, base, next});
  for (;; doubles_time_ = false) {
    identity.emplace_back(doubles_time_ ? "twice" : "once");
    const JournalStep step(journal_, identity);
    identity.pop_back();
    const fs::path file = step.folder() / step_outcome_name;
    if (!fs::exists(file)) {
      Json outcome;
      outcome["asked_too_much"] = false;
      for (const auto& job : run_round(pairings, step.folder(), step.run_id(cluster_))) {
        outcome["faults"].push_back(fault_of(job));
        const auto is_time = [](const std::string& option) { return option.starts_with("--time="); };
        if (job.state == State::rejected && std::ranges::any_of(job.slurm_options, is_time))
          outcome["asked_too_much"] = true;
      }
      write_file(file, dump_json(outcome));
    }
    const Json outcome = Json::parse(read_file(file));
    if (doubles_time_ && outcome.at("asked_too_much").get<bool>()) continue;
    std::vector<Trial> trials;
    for (std::size_t i = 0; i < pairings.size(); ++i)
      trials.push_back(
          read_trial(outcome.at("faults").at(i).get<std::string>(), step.folder() / std::to_string(i)));
    return trials;
  }
}

}  // namespace bridge::bench
