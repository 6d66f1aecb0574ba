#pragma once

#include "bridge/ci/model/invocation.hpp"
#include "bridge/ci/model/yaml.hpp"

namespace bridge::ci::buildkite {

/// Buildkite's variables for folders, which only the node knows.
Expr::Members node_paths();

/// What all steps of a pipeline share.
class Build {
public:
  /// The variables are the real `BUILDKITE_*` ones where they are set, else from the event, else from git.
  Build(const Yaml& file, const Invocation& invocation);
  /// For the steps that a job of `outer` has uploaded. They see that job's variables, and not the runner's.
  Build(const Yaml& file, const Build& outer, const Upload& upload);

  /// A value of the file, interpolated. Secrets are left to the job's shell, so only a command can hold one.
  std::string command(const Yaml& yaml) const;
  std::string text(const Yaml& yaml) const;
  /// The same for a map's key.
  std::string text(const std::string& key, const Yaml& place) const;
  Strings texts(const Yaml& yaml) const;
  bool flag(const Yaml& yaml) const;
  std::optional<int> integer(const Yaml& yaml, int least, int most) const;
  /// An `env` map's value, which may read secrets.
  Expr variable(const Yaml& yaml) const;
  /// Why `if`, `branches` or `skip` leave a step out; empty if they do not.
  std::string reason_to_skip(const Yaml& step) const;
  /// False if this run skips the step, so that its plugins are not needed.
  bool fetches_for(const Yaml& step) const { return !invocation.runs || reason_to_skip(step).empty(); }
  /// Whether the pipeline's `env` or `secrets` mention it.
  bool names_secret(const std::string& name) const { return contains_item(named_secrets_, name); }

  const Invocation& invocation;
  Yaml settings;
  /// Buildkite's own, and `--var`.
  Variables variables;
  /// The pipeline's `env`, and the secrets.
  Expr::Members env;
  /// See `Upload::is_from_runner`.
  bool is_from_runner = true;

private:
  void read_settings();
  Expr fill(const std::string& source, const Yaml& place) const;

  bool interpolates_ = true;
  /// How many uploads lie between these steps and the file.
  int depth_ = 0;
  Strings named_secrets_;
  /// The variables for interpolation. They include the runner's environment, as Buildkite includes that of
  /// the uploading agent.
  Variables visible_;
  /// What `build.env()` sees.
  Variables declared_;
  /// Variables that only the job has: secrets, the folders on the node, and what is made from those.
  std::map<std::string, Expr> late_values_;
};

}  // namespace bridge::ci::buildkite
