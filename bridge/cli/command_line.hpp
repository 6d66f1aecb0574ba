#pragma once

#include "bridge/cli/command.hpp"

namespace bridge::cli {

/// A command, with the flags and operands that it was given.
struct CommandLine {
  const Command* command;
  Arguments arguments;
};

/// Parses the words after the program's name, or throws. Gives nothing if they do not start with the name of
/// one of `commands`.
std::optional<CommandLine> parse_command_line(const std::vector<Command>& commands, const Strings& words);

}  // namespace bridge::cli
