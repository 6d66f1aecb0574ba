#pragma once

#include "bridge/ci/model/pipeline.hpp"
#include "bridge/config/config.hpp"

namespace bridge::ci {

// Actions, plugins and commands that cannot run on a cluster.

/// The config's replacement for an action or plugin, looked up with its version and then without. Null if
/// there is none.
const ActionOverride* find_override(const Config& config, const std::string& name, char version_mark);
/// The error for an action or plugin that cannot run. Its hint has the lines to add to the config.
Error unsupported_action(const std::string& where, const std::string& problem, const std::string& name);
/// Makes `step` one that fails with the error's message, in case it is reached, and reports the error.
void refuse_step(const Error& error, Step& step, Findings& findings);
/// Reports the commands of a script that need what a cluster lacks. `where` turns an offset into "FILE:LINE".
void check_commands(const std::string& script, const std::function<std::string(std::size_t)>& where,
                    bool is_buildkite, Findings& findings);

}  // namespace bridge::ci
