#include "bridge/cli/help.hpp"

#include <fmt/format.h>

#include <array>

namespace bridge::cli {
namespace {

constexpr std::size_t help_width = 100;
constexpr std::size_t flag_column = 30;

/// Breaks text that starts at column `indent` into lines that do too.
std::string wrapped(std::string_view text, std::size_t indent) {
  std::string out;
  std::size_t column = indent;
  for (const auto& word : split(text, ' ')) {
    if (column > indent && column + word.size() >= help_width) {
      out += "\n" + std::string(indent, ' ');
      column = indent;
    } else if (!out.empty()) {
      out += ' ';
    }
    out += word;
    column += word.size() + 1;
  }
  return out + "\n";
}

}  // namespace

std::string overview_help(std::string_view prefix) {
  constexpr std::array headings{"Run jobs", "Benchmark", "Run pipelines", "Inspect the cluster", "Set up"};
  std::string text =
      "Run CI jobs and benchmarks on a Slurm cluster.\n\nUsage: slurm-bridge COMMAND [OPTIONS]\n";
  std::optional<Section> section;
  for (const auto& command : runnable_commands()) {
    if (!command.name.starts_with(prefix)) continue;
    if (std::exchange(section, command.section) != command.section) {
      text += fmt::format("\n{}:\n", headings.at(static_cast<std::size_t>(command.section)));
    }
    text += fmt::format("  {:<16}{}\n", command.name, command.summary);
  }
  return text + "\n'slurm-bridge COMMAND --help' lists a command's options; --version prints the version.\n";
}

std::string command_help(const Command& command) {
  std::string text = command.summary + ".\n\nUsage: " + usage_line(command) + "\n\n";
  for (const auto& line : split_lines(command.details)) text += wrapped(line, 0);
  text += command.details.empty() ? "Options:\n" : "\nOptions:\n";
  for (const auto& flag : command.flags + common_flags()) {
    const std::string head = "  " + flag_synopsis(flag);
    text += head.size() < flag_column - 1 ? fmt::format("{:<{}}", head, flag_column)
                                          : head + "\n" + std::string(flag_column, ' ');
    text += wrapped(flag.help, flag_column);
  }
  return text;
}

std::string usage_line(const Command& command) {
  return std::string(trim("slurm-bridge " + command.name + " [OPTIONS] " + command.operands));
}

std::string flag_synopsis(const Flag& flag) {
  return std::string(trim("--" + flag.name + " " + flag.value));
}

}  // namespace bridge::cli
