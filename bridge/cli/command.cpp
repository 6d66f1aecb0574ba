#include "bridge/cli/command.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.hpp"
#include "support/log.hpp"
#include "support/table.hpp"

namespace bridge::cli {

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

std::optional<Date> Arguments::date(std::string_view flag) const {
  const auto text = value(flag);
  try {
    return text ? std::optional(Date::parse(*text)) : std::nullopt;
  } catch (const Error& error) {
    throw Error(fmt::format("--{}: {}", flag, error.what()), error.hint());
  }
}

std::string Arguments::title() const {
  constexpr std::size_t longest = 200;
  // Masked first, so that the cut leaves no part of a secret.
  return clip_to_width(printable(log::mask(value("wrap").value_or(join(operands(), " ")))), longest);
}

std::vector<Command> runnable_commands() {
  std::vector<Command> commands;
  for (auto& command : all_commands()) {
    commands.insert(commands.end(), command.members.begin(), command.members.end());
    if (command.members.empty()) commands.push_back(std::move(command));
  }
  std::ranges::stable_sort(commands, {}, [](const Command& command) {
    return std::pair(command.section, command.name != "submit");
  });
  return commands;
}

Flags common_flags() {
  return {{"verbose", "", "Trace each step on stderr, with its time"},
          {"log-file", "FILE", "Also append the bridge's own messages to this file, with their times"},
          {"help", "", "Print this help"}};
}

Flag json_flag() {
  return {"json", "", "Print one JSON document on stdout"};
}

}  // namespace bridge::cli
