#include "bridge/job/job_spec.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"
#include "support/shell.hpp"

namespace bridge {
namespace {

void refuse_untrackable(const slurm::Options& options) {
  static const std::map<std::string, std::string> alternatives{
      {"parsable", "--detach prints the run id alone, and --json the whole record"},
      {"test-only", "--dry-run prints the batch script"},
      {"export-file", "pass each variable with --env, or --secret"},
      {"help", "run 'sbatch --help' on the cluster"},
      {"usage", "run 'sbatch --usage' on the cluster"},
      {"version", "run 'sbatch --version' on the cluster"}};
  for (const auto& [name, alternative] : alternatives) {
    if (options.get(name))
      throw Error("sbatch's --" + name + " cannot be used through the bridge", alternative);
  }
}

void take_exports(JobSpec& spec) {
  for (const auto& item : split_records(spec.options.take("export").value_or(""), ',')) {
    const auto [name, value] = split_once(item, '=');
    // The job's environment is a login shell's either way.
    if (contains_item({"all", "none", "nil"}, to_lower(item))) continue;
    if (!contains(item, "=")) {
      throw Error("--export=" + item + " would take a variable from the login node",
                  "use --env " + item + " or --secret " + item);
    }
    spec.environment.emplace(name, value);
  }
}

/// sbatch would leave the file in the folder that the job was submitted from, so it comes back.
void take_log_copy(JobSpec& spec, const char* option, std::string& pattern) {
  const auto value = spec.options.take(option);
  if (!value || *value == "/dev/null") return;
  pattern = *value;
  std::string glob;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '\\') continue;
    const bool is_field = pattern[at] == '%';
    glob += is_field ? '*' : pattern[at];
    if (is_field) at = std::min(pattern.find_first_not_of("0123456789", at + 1), pattern.size());
  }
  glob = (fs::path(spec.streams.folder) / glob).string();
  if (stays_inside(glob)) spec.log_copies.push_back(glob);
}

void take_honoured_options(JobSpec& spec) {
  slurm::Options& options = spec.options;
  options.take("quiet");
  options.take("wait");
  take_exports(spec);
  if (auto folder = options.take("chdir")) spec.streams.folder = *folder;
  if (auto input = options.take("input")) spec.streams.input = *input;
  if (auto mode = options.take("open-mode")) spec.streams.append = mode->starts_with('a');
  take_log_copy(spec, "output", spec.streams.output);
  take_log_copy(spec, "error", spec.streams.error);
  if (spec.streams.error == spec.streams.output) spec.streams.error.clear();
  if (const auto command = options.take("wrap")) {
    if (spec.script || !spec.command.empty())
      throw Error("--wrap cannot go with a script or a command", "keep one of them");
    spec.script = "#!/bin/sh\n" + *command + "\n";
  }
  if (!options.get("requeue")) options.set("no-requeue");
}

void check_names_and_paths(const JobSpec& spec) {
  for (const Variables* variables : {&spec.environment, &spec.secrets}) {
    for (const auto& [name, value] : *variables) {
      if (!is_variable_name(name))
        throw Error("'" + name + "' is not a variable's name", "use letters, digits and _");
    }
  }
  for (const auto& [glob, required] : spec.fetch) {
    if (!stays_inside(glob)) {
      throw Error("cannot fetch '" + glob + "': it is not inside the folder that the job starts in",
                  "give a relative pattern without .., and let the job copy the file there");
    }
  }
  for (const auto& cache : spec.caches) {
    if (!stays_inside(cache) || fs::path(cache + "/").lexically_normal() == ".") {
      throw Error("--cache " + cache + " is not a subfolder of the working folder",
                  "give a relative path without ..");
    }
  }
}

/// Slurm keeps the script and the options, and shows them to others.
void keep_secrets_out(JobSpec& spec) {
  Strings stored = spec.command;
  append(stored, spec.setup);
  append(stored, spec.options.arguments());
  append(stored, {spec.script_is_generated ? "" : spec.script.value_or(""), spec.prepare, spec.health_check});
  for (const auto& [name, value] : spec.secrets) spec.environment.erase(name);
  for (const auto& [name, value] : spec.environment) stored.push_back(value);
  for (const auto& [name, value] : spec.secrets) {
    log::add_secret(value);
    const std::string_view secret = trim(value);
    // Shorter texts turn up by chance.
    if (secret.size() >= 8 &&
        std::ranges::any_of(stored, [&](const auto& text) { return contains(text, secret); })) {
      throw Error("the value of the secret " + name + " stands in the job's command, options or variables",
                  "let the job read \"$" + name + "\" instead: in single quotes, or from a script");
    }
  }
}

}  // namespace

std::string job_key(const std::string& name) {
  std::string key = name.substr(0, 24);
  std::ranges::replace_if(key, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return key + "-" + sha256_hex(name).substr(0, 10);
}

std::string workspace_folder(const std::string& workspace) {
  return "workspaces/" + job_key(workspace);
}

JobSpec resolve_job(JobSpec spec, const Site& site) {
  if (!spec.local && !spec.is_resolved) {
    spec.options = slurm::Options(site.options).merge(spec.options);
    spec.site_setup = site.setup;
    if (spec.health_check.empty()) spec.health_check = site.health_check;
    refuse_untrackable(spec.options);
    take_honoured_options(spec);
    if (!spec.options.get("job-name")) spec.options.set("job-name", printable(spec.name.substr(0, 200)));
  }
  spec.is_resolved = true;
  spec.more_memory.check(spec.options);
  if (!spec.script && spec.command.empty() && !spec.replay)
    throw Error("there is nothing to run", "give a script, or -- and a command");
  if (spec.script.value_or("").size() > most_script_bytes) {
    throw Error("the script is over the limit of " + format_bytes(most_script_bytes),
                "stage its data as files");
  }
  check_names_and_paths(spec);
  keep_secrets_out(spec);
  return spec;
}

bool fill_secrets(JobSpec& spec, const Variables& offered) {
  for (auto& [name, value] : spec.secrets) {
    if (!offered.contains(name)) return false;
    value = offered.at(name);
  }
  return true;
}

}  // namespace bridge
