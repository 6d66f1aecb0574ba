#include "bridge/ci/compile/labels.hpp"

#include <algorithm>

#include "schedulers/slurm/option_table.hpp"
#include "support/json.hpp"
#include "support/shell.hpp"

namespace bridge::ci {
namespace {

const Label* find_label(const Config& config, const std::string& name) {
  const auto found = std::ranges::find(config.labels, to_lower(name),
                                       [](const auto& entry) { return to_lower(entry.first); });
  return found == config.labels.end() ? nullptr : &found->second;
}

bool is_option_label(const std::string& name) {
  return to_lower(name).starts_with("slurm:") || (name.starts_with("slurm_") && contains(name, "="));
}

/// The labels that state their own options. An entry in the config takes precedence.
Strings direct_labels(const Job& job, const Config& config) {
  Strings direct = job.labels.value_or(Strings());
  std::erase_if(direct, [&](const auto& name) {
    return !is_direct_label(name) || find_label(config, name) != nullptr;
  });
  return direct;
}

Strings unmapped_labels(const Job& job, const Config& config) {
  Strings unmapped = *job.labels;
  std::erase_if(unmapped, [&](const auto& name) {
    return find_label(config, name) != nullptr || is_direct_label(name);
  });
  // Every self-hosted runner has these, so they say nothing beside another label.
  const auto is_generic = [](const std::string& name) {
    return contains_item({"self-hosted", "linux", "x64"}, to_lower(name));
  };
  if (unmapped.size() < job.labels->size() || !std::ranges::all_of(unmapped, is_generic))
    std::erase_if(unmapped, is_generic);
  return unmapped;
}

/// Whether one of these is a word of the label, as "macos" is of "macOS-14" and of "os=macos13".
bool has_word(const std::string& label, const Strings& words) {
  std::string letters = to_lower(label);
  std::ranges::replace_if(letters, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  return std::ranges::any_of(split(letters, ' '),
                             [&](const auto& word) { return contains_item(words, word); });
}

bool names_another_system(const std::string& label) {
  return has_word(label,
                  {"windows", "win", "macos", "macosx", "mac", "osx", "darwin", "freebsd", "openbsd"}) &&
         !has_word(label, {"linux", "ubuntu"});
}

/// The value `true`, or none, gives a switch; `false` takes the option away.
void apply_option_label(const std::string& label, const std::string& where, slurm::Options& options) {
  const auto [key, value] = split_once(label.substr(std::string_view("slurm:").size()), '=');
  const std::string name = replace_all(key, "_", "-");
  const auto form = slurm::find_option("--" + name);
  if (name.empty())
    throw Error(where + ": the label " + label + " names no option", "write slurm:OPTION=VALUE");
  if (to_lower(value) == "false") {
    options.take(name);
    return;
  }
  const bool is_switch =
      value.empty() || (to_lower(value) == "true" && (!form || form->takes != Takes::value));
  options.merge(slurm::Options::parse(shell_quote("--" + name + (is_switch ? "" : "=" + value)),
                                      where + ": the label " + label));
}

}  // namespace

bool is_direct_label(const std::string& name) {
  return is_option_label(name) || name.starts_with("modules=");
}

Findings check_labels(const Job& job, const Invocation& invocation) {
  Findings findings;
  for (const auto& name : unmapped_labels(job, invocation.config)) {
    const std::string lines = "add to slurm-bridge.toml:\n[labels." + dump_json(name) +
                              "]\nslurm-options = \"\"   # such as \"-p gpu --gres=gpu:1\"; or: local = true";
    if (!invocation.fallback_options) {
      findings.push_back({true, job.where + ": nothing maps the label " + name, lines});
    } else if (names_another_system(name)) {
      findings.push_back({true, job.where + ": the label " + name + " asks for another system than Linux",
                          "choose the other jobs with --job; or, to run this one on Linux, " + lines});
    } else if (has_word(name, {"arm", "aarch", "ppc", "riscv"})) {
      findings.push_back({false, job.where + ": the label " + name + " names an architecture",
                          "--slurm-options must select such nodes; else map the label in slurm-bridge.toml"});
    }
  }
  return findings;
}

Label place_job(const Job& job, const Invocation& invocation) {
  const Config& config = invocation.config;
  const bool has_mapped = std::ranges::any_of(
      *job.labels, [&](const std::string& name) { return find_label(config, name) != nullptr; });
  Label placement;
  if (invocation.fallback_options && (!has_mapped || !unmapped_labels(job, config).empty()))
    placement.options = *invocation.fallback_options;
  Strings local;
  Strings on_cluster;
  for (const auto& name : *job.labels) {
    const Label* label = find_label(config, name);
    if (label == nullptr) continue;
    placement.options.merge(label->options);
    if (label->local) local.push_back(name);
    if (!label->local && !label->options.arguments().empty()) on_cluster.push_back(name);
  }
  for (const auto& name : direct_labels(job, config)) {
    if (is_option_label(name)) apply_option_label(name, job.where, placement.options);
    on_cluster.push_back(name);
  }
  placement.local = !local.empty();
  if (placement.local && !on_cluster.empty())
    throw Error(job.where + ": the label " + local[0] + " is local, and " + on_cluster[0] +
                    (on_cluster[0].starts_with("modules=") ? " is for the cluster" : " has Slurm options"),
                "make them agree in slurm-bridge.toml");
  if (placement.local && !job.own_allocations.empty()) {
    throw Error(job.own_allocations[0].where + ": this step asks for an allocation, but the label " +
                    local[0] + " is local",
                "map that label to the cluster: the steps of a job share their files");
  }
  return placement;
}

Strings modules_of(const Job& job, const Config& config) {
  Strings modules;
  for (const auto& name : direct_labels(job, config)) {
    if (!is_option_label(name))
      append(modules, split(replace_all(split_once(name, '=').second, ",", " "), ' '));
  }
  std::erase(modules, "");
  return modules;
}

}  // namespace bridge::ci
