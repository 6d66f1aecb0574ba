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
}  // namespace bridge::ci
