#pragma once

#include "bridge/ci/buildkite/build.hpp"

namespace bridge::ci::buildkite {

/// Where a plugin's name leads.
struct PluginSource {
  /// Empty for a plugin that lies in the checkout.
  std::string url;
  /// Its folder within that repository.
  std::string path;
  std::string ref;
  /// As in its variables: "DOCKER_COMPOSE".
  std::string name;

  static PluginSource parse(const std::string& text);
};

/// Fills a text with the values of a job's matrix.
using MatrixFiller = std::function<std::string(const std::string& text, const Yaml& place)>;

/// Adds a step to the job for each of the plugins of `step`, which makes its hooks known. Returns the
/// config's replacements for plugins; they run before the step's commands, in the same shell.
std::string add_plugins(const Yaml& step, const Build& build, const MatrixFiller& fill, Job& job,
                        Findings& findings);

}  // namespace bridge::ci::buildkite
