#pragma once

#include "bridge/ci/model/pipeline.hpp"
#include "bridge/config/config.hpp"

namespace bridge::ci {

/// What the user has asked for, beside the file. It must outlive the pipeline that is read with it.
struct Invocation {
  fs::path file;
  /// The top of the repository that the file belongs to.
  fs::path root;
  Config config;
  Site site;
  /// False for `ci check` and `ci convert`.
  bool runs = false;
  Strings jobs;
  std::string event;
  std::optional<fs::path> event_file;
  Variables inputs;
  Variables vars;
  /// Only a run has their values.
  Variables secrets;
  /// Block steps to pass, by key or label.
  Strings unblocked;
  /// For labels that the config does not map.
  std::optional<slurm::Options> fallback_options;
};

/// The folder that holds the file's `.github` or `.buildkite`, else the git work tree.
fs::path repository_root(const fs::path& file);
/// The payload of `--event-file`, else an empty object.
Expr read_event(const std::optional<fs::path>& file);
/// The fork that a payload's pull request comes from; empty for none.
std::string fork_of(const Expr& event);
/// Reads a workflow or a Buildkite pipeline, and keeps the jobs that were asked for.
Unit load_pipeline(const Invocation& invocation);

/// What the config puts in place of an action or a plugin, with or without its version; null for nothing.
const ActionOverride* find_override(const Config& config, const std::string& name, char version_mark);
/// The error for one that cannot run, with the lines to add.
Error unsupported_action(const std::string& where, const std::string& problem, const std::string& name);
/// Warns of commands that need what a cluster lacks.
void check_commands(const std::string& script, const std::function<std::string(std::size_t)>& where,
                    Findings& findings);

}  // namespace bridge::ci
