#include "bridge/results/compare/comparison.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "bridge/results/compare/evidence.hpp"
#include "bridge/results/compare/steps.hpp"
#include "support/log.hpp"

namespace bridge::results {
namespace {

/// The share of false discoveries allowed. When nothing has changed, it is the chance of any alarm at all,
/// and it leaves a margin below 5% for noise that is not quite normal.
constexpr double false_discovery_rate = 0.025;

using Side = std::vector<Measurement*>;

/// One benchmark of one system, on its way to a verdict.
struct Trial {
  Finding finding;
  Side base;
  Side next;
  double threshold = 0;
  /// Of several, the most telling one counts.
  std::vector<RunContrast> contrasts;
  std::optional<Evidence> evidence;
  bool is_beyond_noise = false;
};

Samples centres_of(const Side& side) {
  Samples centres;
  for (const Measurement* measurement : side) centres.push_back(measurement->centre());
  return centres;
}

/// The samples of a lone run, else the centre of each run.
Samples observations_of(const Side& side) {
  return side.size() == 1 && !side[0]->samples.empty() ? side[0]->samples : centres_of(side);
}

void add_note(Finding& finding, const std::string& note) {
  finding.note += (finding.note.empty() ? "" : "; ") + note;
}

std::optional<double> median_of(const Side& side) {
  return side.empty() ? std::nullopt : std::optional(median(centres_of(side)));
}

/// A slowdown too small to show in one night shows in two or three, so those windows are tried too.
std::vector<RunContrast> nightly_contrasts(Samples runs, double tonight, double threshold,
                                           double least_noise) {
  constexpr std::size_t baseline = 20;
  constexpr std::size_t shortest_baseline = 5;
  constexpr std::size_t most_nights = 3;
  const auto steps = find_steps(runs, threshold);
  const std::size_t level_start = steps.empty() ? 0 : steps.back().at;
  const std::size_t earlier_start = steps.size() < 2 ? 0 : steps[steps.size() - 2].at;
  runs.push_back(tonight);
  const auto last = [&](Values values) { return values.last(std::min(values.size(), baseline)); };
  const Values earlier = last(Values(runs).subspan(earlier_start, level_start - earlier_start));
  const Values level = Values(runs).subspan(level_start);

  std::vector<RunContrast> contrasts;
  for (std::size_t nights = 1; nights <= most_nights; ++nights) {
    if (nights > 1 && level.size() < nights + shortest_baseline) break;
    contrasts.push_back(
        contrast_runs(last(level.first(level.size() - nights)), level.last(nights), earlier, least_noise));
  }
  return contrasts;
}

void plan_test(Trial& trial, Design design) {
  const Samples base = centres_of(trial.base);
  const Samples next = centres_of(trial.next);
  const auto error = relative_error(*trial.next.back());
  const bool lone_runs = base.size() == 1 && next.size() == 1;
  trial.is_beyond_noise = is_beyond_noise(observations_of(trial.base), observations_of(trial.next));
  if (lone_runs && (design != Design::nightly || !error)) {
    trial.evidence = test_samples(*trial.base[0], *trial.next[0], trial.threshold);
  } else if (design == Design::nightly) {
    trial.contrasts = nightly_contrasts(base, next.back(), trial.threshold, error.value_or(0));
  } else if (design == Design::paired && base.size() == next.size()) {
    trial.contrasts = {contrast_pairs(base, next)};
  } else {
    trial.contrasts = {contrast_runs(base, next, {}, error.value_or(0))};
  }
}

/// Gives the verdicts that need no test, and plans the test for the rest.
void open_trial(Trial& trial, const std::string& job_failure, Design design) {
  Finding& finding = trial.finding;
  const auto has_failed = [](const Measurement* measurement) { return measurement->failure.has_value(); };
  const bool base_failed = !trial.base.empty() && has_failed(trial.base.back());
  const auto failed = std::ranges::find_if(trial.next, has_failed);
  const auto failure = failed != trial.next.end() ? (*failed)->failure
                       : trial.next.empty() && !job_failure.empty()
                           ? std::optional("its job failed: " + job_failure)
                           : std::nullopt;
  std::erase_if(trial.base, has_failed);
  std::erase_if(trial.next, has_failed);
  if (!trial.base.empty() || !trial.next.empty())
    finding.unit = (trial.base.empty() ? trial.next : trial.base).back()->unit;
  const auto is_foreign = [&](Measurement* measurement) { return !measurement->convert_to(finding.unit); };
  std::erase_if(trial.base, is_foreign);
  finding.base = median_of(trial.base);

  if (failure) {
    finding.verdict = Verdict::failed;
    finding.note = *failure;
    finding.newly_failed = !base_failed;
  } else if (trial.next.empty()) {
    finding.verdict = Verdict::removed;
  } else if (const auto foreign = std::ranges::find_if(trial.next, is_foreign); foreign != trial.next.end()) {
    finding.note = "its unit changed from '" + finding.unit + "' to '" + (*foreign)->unit + "'";
  } else if (trial.base.empty()) {
    finding.verdict = Verdict::added;
    finding.next = median_of(trial.next);
    if (base_failed) finding.note = "it failed before";
  } else {
    plan_test(trial, design);
  }
}

bool moved_beyond(double base, double next, double threshold) {
  return std::abs(next - base) > threshold * std::abs(base) * (1 + 1e-9);
}

void weigh_runs(std::vector<Trial>& trials) {
  std::map<std::size_t, std::vector<Variance*>> by_window;
  for (auto& trial : trials) {
    for (std::size_t window = 0; window < trial.contrasts.size(); ++window) {
      RunContrast& contrast = trial.contrasts[window];
      if (contrast.logarithmic && !contrast.noise_assumed) by_window[window].push_back(&contrast.noise);
    }
  }
  for (const auto& [window, variances] : by_window) moderate_variances(variances);

  for (auto& trial : trials) {
    if (trial.contrasts.empty()) continue;
    const RunContrast& newest = trial.contrasts[0];
    Evidence best = test_runs(newest, trial.threshold);
    for (const auto& contrast : trial.contrasts) {
      const Evidence evidence = test_runs(contrast, trial.threshold);
      if (evidence.p_value < best.p_value && moved_beyond(contrast.base, newest.next, trial.threshold))
        best = evidence;
    }
    best.p_value = std::min(1.0, best.p_value * static_cast<double>(trial.contrasts.size()));
    if (newest.noise_assumed) trial.finding.note = "few runs: 3% noise between them is assumed";
    trial.evidence = best;
  }
}

void give_verdict(Trial& trial) {
  Finding& finding = trial.finding;
  const Evidence& evidence = *trial.evidence;
  const Better better = finding.direction.better;
  const bool moved = moved_beyond(evidence.base, evidence.next, trial.threshold);
  const bool is_significant = finding.p_value.value_or(1) <= false_discovery_rate;
  const bool ruled_out = (better == Better::higher || evidence.rules_out_rise) &&
                         (better == Better::lower || evidence.rules_out_fall);
  if (!moved || !(is_significant || trial.is_beyond_noise)) {
    finding.verdict = ruled_out ? Verdict::unchanged : Verdict::inconclusive;
    if (evidence.test.empty()) finding.note = "one value allows no test";
  } else if (better == Better::unknown) {
    finding.note = "it changed, but no rule says which way is better";
  } else {
    const bool rose = evidence.next > evidence.base;
    finding.verdict = rose == (better == Better::higher) ? Verdict::improved : Verdict::regressed;
    if (!is_significant) finding.note = "too large a change to be noise";
  }
  if (finding.direction.is_guess)
    add_note(finding, better == Better::higher ? "a guess: higher is better" : "a guess: lower is better");
}

void give_verdicts(std::vector<Trial>& trials) {
  std::vector<Trial*> tested;
  Samples p_values;
  for (auto& trial : trials) {
    if (!trial.evidence) continue;
    trial.finding.base = trial.evidence->base;
    trial.finding.next = trial.evidence->next;
    trial.finding.test = trial.evidence->test;
    if (trial.evidence->test.empty()) continue;
    tested.push_back(&trial);
    p_values.push_back(trial.evidence->p_value);
  }
  p_values = adjust_for_false_discoveries(p_values);
  for (std::size_t i = 0; i < tested.size(); ++i) tested[i]->finding.p_value = p_values[i];
  for (auto& trial : trials) {
    if (trial.evidence) give_verdict(trial);
  }
}

Strings hardware_warnings(const std::vector<Run>& base, const std::vector<Run>& next) {
  std::map<std::string, std::set<std::string>> known;
  for (const auto& run : base) {
    if (!run.hardware.empty()) known[run.system].insert(run.hardware);
  }
  std::set<std::string> warnings;
  for (const auto& run : next) {
    auto others = known[run.system];
    others.erase(run.hardware);
    if (run.hardware.empty() || others.empty()) continue;
    warnings.insert((run.system.empty() ? "" : run.system + ": ") +
                    "the two sides ran on different hardware: " +
                    join({others.begin(), others.end()}, " and ") + " before, " + run.hardware + " now");
  }
  return {warnings.begin(), warnings.end()};
}

std::vector<Trial> gather_trials(std::vector<Run>& base, std::vector<Run>& next, const Rules& rules) {
  std::vector<Trial> trials;
  std::map<std::pair<std::string, std::string>, std::size_t> positions;
  for (auto [runs, side] : {std::pair(&next, &Trial::next), std::pair(&base, &Trial::base)}) {
    for (auto& run : *runs) {
      for (auto& measurement : run.measurements) {
        if (measurement.is_counter && !rules.counters) continue;
        const auto [position, is_new] = positions.try_emplace({run.system, measurement.name}, trials.size());
        if (is_new) {
          trials.push_back({.finding = {measurement.name, run.system, measurement.unit,
                                        rules.direction_for(measurement.name, measurement.direction)},
                            .threshold = rules.threshold_for(measurement.name)});
        }
        (trials[position->second].*side).push_back(&measurement);
      }
    }
  }
  return trials;
}

/// A benchmark that left the history before its last whole run is old news.
void drop_long_gone(std::vector<Trial>& trials, const std::vector<Run>& history) {
  std::map<std::string, std::set<std::string>> current;
  for (const auto& run : history) {
    if (run.job_failure.empty()) current[run.system].clear();
    for (const auto& measurement : run.measurements) current[run.system].insert(measurement.name);
  }
  std::erase_if(trials, [&](const Trial& trial) {
    return trial.next.empty() && !current[trial.finding.system].contains(trial.finding.name);
  });
}

}  // namespace

std::string_view verdict_name(Verdict verdict) {
  constexpr std::array names{"regressed", "failed",  "improved", "inconclusive",
                             "added",     "removed", "unchanged"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::optional<double> Finding::ratio() const {
  if (!base || !next || (*base == 0 && *next != 0)) return std::nullopt;
  return *base == *next ? 1 : *next / *base;
}

std::size_t Comparison::count(Verdict verdict) const {
  return static_cast<std::size_t>(std::ranges::count(findings, verdict, &Finding::verdict));
}

bool Comparison::is_worse() const {
  return count(Verdict::regressed) > 0 || std::ranges::any_of(findings, &Finding::newly_failed);
}

Comparison compare_runs(std::vector<Run> base, std::vector<Run> next, const Rules& rules, Design design) {
  std::map<std::string, std::string> job_failures;
  for (const auto& run : next) {
    if (!run.job_failure.empty()) job_failures[run.system] = run.job_failure;
  }
  std::vector<Trial> trials = gather_trials(base, next, rules);
  if (design == Design::nightly) drop_long_gone(trials, base);
  for (auto& trial : trials) open_trial(trial, job_failures[trial.finding.system], design);
  weigh_runs(trials);
  give_verdicts(trials);

  Comparison comparison{.warnings = hardware_warnings(base, next)};
  for (auto& warning : comparison.warnings) warning = log::mask(warning);
  for (auto& trial : trials) {
    Finding& finding = comparison.findings.emplace_back(std::move(trial.finding));
    for (auto* text : {&finding.name, &finding.system, &finding.unit, &finding.note})
      *text = log::mask(*text);
  }
  std::ranges::stable_sort(comparison.findings, {}, [](const Finding& finding) {
    const bool by_size = finding.verdict < Verdict::added;
    return std::pair(finding.verdict, by_size ? -std::abs(finding.ratio().value_or(1) - 1) : 0);
  });
  return comparison;
}

}  // namespace bridge::results
