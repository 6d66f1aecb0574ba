#include <algorithm>

#include "bridge/cli/command.hpp"
#include "bridge/history/history.hpp"
#include "schedulers/slurm/option_table.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "templates/templates.hpp"

namespace bridge::cli {
namespace {

/// Words with their descriptions.
using Candidates = std::map<std::string, std::string>;

Candidates candidates_within(const Command& command, const std::string& previous, const std::string& word) {
  Candidates candidates;
  const Flags flags = command.flags + common_flags();
  const auto awaited = std::ranges::find_if(
      flags, [&](const Flag& flag) { return "--" + flag.name == previous && !flag.value.empty(); });
  if (awaited != flags.end()) {
    for (const auto& choice : contains(awaited->value, "|") ? split(awaited->value, '|') : Strings())
      candidates[choice];
  } else if (word.starts_with('-')) {
    for (const auto& flag : flags) candidates["--" + flag.name] = flag.help;
    for (const auto& option : command.takes_sbatch_options ? slurm::option_spellings() : Strings())
      candidates.emplace(option, "As for sbatch");
  } else if (command.operands == "RUN") {
    for (const auto& run : remembered_runs({}, 30))
      candidates[run.record.run_id] = printable(run.record.name);
  } else if (command.name == "completion") {
    candidates = {{"bash", ""}, {"zsh", ""}, {"fish", ""}};
  }
  return candidates;
}

/// For the last of the words after the program's name. None means files.
Candidates candidates_for(const Strings& words) {
  const Strings before(words.begin(), words.end() - 1);
  Candidates candidates;
  for (const auto& command : runnable_commands()) {
    const Strings name = split(command.name, ' ');
    if (std::ranges::mismatch(name, before).in1 == name.end()) {
      return contains_item(before, "--") ? Candidates()
                                         : candidates_within(command, before.back(), words.back());
    }
    if (std::ranges::mismatch(name, before).in2 != before.end()) continue;
    candidates[name[before.size()]] = name.size() == before.size() + 1 ? command.summary : "";
  }
  return candidates;
}

int print_completion(const Arguments& arguments) {
  const Strings& operands = arguments.operands();
  if (arguments.has("candidates")) {
    for (const auto& [word, description] : candidates_for(operands)) {
      if (word.starts_with(operands.back())) log::print(word + "\t" + description + "\n");
    }
    return 0;
  }
  if (operands.size() > 1 || !contains_item({"bash", "zsh", "fish"}, operands[0])) {
    throw Error("there is no completion for '" + join(operands, " ") + "'", "choose one of bash, zsh, fish");
  }
  log::print(template_text("completion/" + (operands[0] == "bash" ? "bash.sh" : operands[0])));
  return 0;
}

}  // namespace

Command completion_command() {
  return {.name = "completion",
          .section = Section::setup,
          .summary = "Print the completion script for bash, zsh or fish",
          .operands = "SHELL",
          .least_operands = 1,
          .most_operands = SIZE_MAX,
          .flags = {{"candidates", "", "For those scripts: complete the last of the words after --"}},
          .details = "The packages install all three. Otherwise: source <(slurm-bridge completion bash)",
          .run = print_completion};
}

}  // namespace bridge::cli
