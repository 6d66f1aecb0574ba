#pragma once

#include "bridge/cli/command.hpp"

namespace bridge::cli {

/// The list of those commands whose names start with `prefix`.
std::string overview_help(std::string_view prefix);
std::string command_help(const Command& command);
/// "slurm-bridge logs [OPTIONS] RUN".
std::string usage_line(const Command& command);
/// "--fetch GLOB".
std::string flag_synopsis(const Flag& flag);

}  // namespace bridge::cli
