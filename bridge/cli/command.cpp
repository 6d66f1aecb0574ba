#include "bridge/cli/command.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schedulers/slurm/option_table.hpp"
#include "support/error.hpp"

namespace bridge::cli {
namespace {

std::string see_help(const Command& command) {
  return "see 'slurm-bridge " + command.name + " --help'";
}

OptionForm find_flag(const Command& command, const Flags& flags, const std::string& spelling) {
  Strings known;
  for (const auto& flag : flags) {
    known.push_back("--" + flag.name);
    if (spelling == known.back()) return {flag.name, flag.value.empty() ? Takes::nothing : Takes::value};
  }
  if (spelling == "-h") return {"help"};
  const auto sbatch_form = slurm::find_option(spelling);
  if (sbatch_form && command.takes_sbatch_options) return *sbatch_form;
  if (command.takes_sbatch_options) append(known, slurm::option_spellings());

  std::string hint = see_help(command);
  if (const auto close = nearest(spelling, known)) hint = "did you mean " + *close + "?";
  if (command.takes_sbatch_options) hint += "\na site's own sbatch option goes in --slurm-options";
  if (sbatch_form && contains_item(known, "--slurm-options"))
    hint = "pass sbatch's options in --slurm-options";
  throw Error(command.name + " has no option " + spelling, hint);
}

void check_choices(const Flag& flag, const Arguments& arguments) {
  if (!contains(flag.value, "|")) return;
  for (const auto& value : arguments.values(flag.name)) {
    if (!contains_item(split(flag.value, '|'), value)) {
      throw Error(fmt::format("--{} cannot be '{}'", flag.name, value),
                  "choose one of " + replace_all(flag.value, "|", ", "));
    }
  }
}

}  // namespace

Flags operator+(Flags first, const Flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool Arguments::has(std::string_view flag) const {
  return !values(flag).empty();
}

std::optional<std::string> Arguments::value(std::string_view flag) const {
  const Strings all = values(flag);
  return all.empty() ? std::nullopt : std::optional(all.back());
}

Strings Arguments::values(std::string_view flag) const {
  Strings all;
  for (const auto& option : words_.options) {
    if (option.name == flag) all.push_back(option.value.value_or(""));
  }
  return all;
}

std::optional<int> Arguments::integer(std::string_view flag, int least, int most) const {
  const auto text = value(flag);
  if (!text) return std::nullopt;
  const auto number = parse_integer(*text);
  if (!number || *number < least || *number > most) {
    throw Error(fmt::format("--{} cannot be '{}'", flag, *text),
                fmt::format("give a whole number from {} to {}", least, most));
  }
  return static_cast<int>(*number);
}

std::optional<Seconds> Arguments::duration(std::string_view flag) const {
  const auto text = value(flag);
  try {
    return text ? std::optional(parse_duration(*text)) : std::nullopt;
  } catch (const Error& error) {
    throw Error(fmt::format("--{}: {}", flag, error.what()), error.hint());
  }
}

std::vector<Command> runnable_commands() {
  std::vector<Command> commands;
  for (auto& command : all_commands()) {
    commands.insert(commands.end(), command.members.begin(), command.members.end());
    if (command.members.empty()) commands.push_back(std::move(command));
  }
  std::ranges::stable_sort(commands, {}, [](const Command& command) {
    return std::pair(command.section, !command.takes_sbatch_options);
  });
  return commands;
}

Flags common_flags() {
  return {{"verbose", "", "Trace each step on stderr, with its time"}, {"help", "", "Print this help"}};
}

Flag json_flag() {
  return {"json", "", "Print one JSON document on stdout"};
}

Arguments parse_arguments(const Command& command, const Strings& words) {
  const Flags flags = command.flags + common_flags();
  Arguments arguments(scan_options(
      words,
      [&](const std::string& spelling, std::string_view) { return find_flag(command, flags, spelling); },
      command.takes_sbatch_options ? Operands::end_options : Operands::anywhere));
  if (arguments.has("help")) return arguments;
  for (const auto& flag : flags) check_choices(flag, arguments);
  const Strings& operands = arguments.operands();
  if (operands.size() < command.least_operands) {
    throw Error(command.name + " needs " + command.operands, see_help(command));
  }
  if (operands.size() > command.most_operands) {
    throw Error(command.name + " does not expect '" + operands[command.most_operands] + "'",
                see_help(command));
  }
  return arguments;
}

}  // namespace bridge::cli
