#include "bridge/ci/placement.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "bridge/ci/expression/evaluate.hpp"
#include "bridge/ci/yaml.hpp"
#include "schedulers/slurm/values.hpp"
#include "support/json.hpp"

namespace bridge::ci {
namespace {

bool runs_no_script(const Job& job, const Allocation& allocation) {
  const auto steps =
      std::span(job.steps).subspan(allocation.first_step, allocation.end_step - allocation.first_step);
  return !allocation.own &&
         std::ranges::none_of(steps, [](const Step& step) { return step.script.has_value(); });
}

bool reads_a_step(const Expr& expr) {
  return std::ranges::any_of(parts_of_kind(expr, Expr::Kind::slot),
                             [](const Expr& slot) { return !slot.name().starts_with("env."); });
}

const Label* find_label(const Config& config, const std::string& name) {
  const auto found = std::ranges::find(config.labels, to_lower(name),
                                       [](const auto& entry) { return to_lower(entry.first); });
  return found == config.labels.end() ? nullptr : &found->second;
}

Strings unmapped_labels(const Job& job, const Config& config) {
  Strings unmapped = *job.labels;
  std::erase_if(unmapped, [&](const std::string& name) { return find_label(config, name) != nullptr; });
  // Every self-hosted runner has these, so they say nothing beside another label.
  const auto is_generic = [](const std::string& name) {
    return contains_item({"self-hosted", "linux", "x64"}, to_lower(name));
  };
  if (unmapped.size() < job.labels->size() || !std::ranges::all_of(unmapped, is_generic))
    std::erase_if(unmapped, is_generic);
  return unmapped;
}

}  // namespace

Findings check_labels(const Job& job, const Invocation& invocation) {
  Findings findings;
  for (const auto& name : invocation.fallback_options ? Strings() : unmapped_labels(job, invocation.config)) {
    findings.push_back({true, job.where + ": nothing maps the label " + name,
                        "add to slurm-bridge.toml:\n[labels." + dump_json(name) +
                            "]\nslurm-options = \"\"   # such as \"-p gpu --gres=gpu:1\"; or: local = true"});
  }
  return findings;
}

std::vector<Allocation> split_into_allocations(const Job& job) {
  std::vector<Allocation> runs;
  for (std::size_t index = 0; index < job.steps.size(); ++index) {
    if (runs.empty() || runs.back().own != job.steps[index].allocation)
      runs.push_back({index, index, job.steps[index].allocation});
    ++runs.back().end_step;
  }
  std::vector<Allocation> joined;
  for (const auto& run : runs) {
    if (!joined.empty() && (runs_no_script(job, run) || run.own == joined.back().own)) {
      joined.back().end_step = run.end_step;
    } else if (joined.size() == 1 && runs_no_script(job, joined[0]) &&
               !reads_a_step(job.own_allocations[*run.own].options)) {
      joined[0] = {0, run.end_step, run.own};
    } else {
      joined.push_back(run);
    }
  }
  return joined;
}

Label place_job(const Job& job, const Invocation& invocation) {
  Label placement;
  if (!unmapped_labels(job, invocation.config).empty())
    placement.options = invocation.fallback_options.value();
  Strings local;
  Strings on_cluster;
  for (const auto& name : *job.labels) {
    const Label* label = find_label(invocation.config, name);
    if (label == nullptr) continue;
    placement.options.merge(label->options);
    if (label->local) local.push_back(name);
    if (!label->local && !label->options.arguments().empty()) on_cluster.push_back(name);
  }
  placement.local = !local.empty();
  if (placement.local && !on_cluster.empty())
    throw Error(
        job.where + ": the label " + local[0] + " is local, and " + on_cluster[0] + " has Slurm options",
        "make them agree in slurm-bridge.toml");
  if (placement.local && !job.own_allocations.empty()) {
    throw Error(job.own_allocations[0].where + ": this step asks for an allocation, but the label " +
                    local[0] + " is local",
                "map that label to the cluster: the steps of a job share their files");
  }
  return placement;
}

Variables with_env(Variables slots, const EnvLayers& layers) {
  for (const auto& layer : layers) {
    const Variables before = slots;
    for (const auto& [name, value] : layer) {
      try {
        slots["env." + name] = evaluate(value, before).to_text();
      } catch (const Error&) {
        // The job itself will report it, or only the node can tell.
        slots.erase("env." + name);
      }
    }
  }
  return slots;
}

slurm::Options allocation_options(const Job& job, const Allocation& allocation, const Label& placement,
                                  const Site& site, const Variables& slots) {
  slurm::Options options = slurm::Options(site.options).merge(placement.options);
  if (allocation.own) {
    const OwnAllocation& own = job.own_allocations[*allocation.own];
    const Expr text = located(own.where, [&] { return evaluate(own.options, with_env(slots, own.env)); });
    options.merge(slurm::Options::parse(text.to_text(), own.where));
  }
  if (options.get("array"))
    throw Error(job.where + ": --array would run the job's steps many times in one folder", "use a matrix");
  if (job.minutes) {
    const auto minutes = static_cast<std::int64_t>(std::ceil(*job.minutes));
    const auto limit = slurm::TimeLimit::parse(options.get("time").value_or("UNLIMITED")).seconds();
    if (!limit || *limit > minutes * 60) options.set("time", std::to_string(minutes));
  }
  return options;
}

}  // namespace bridge::ci
