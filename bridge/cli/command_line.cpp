// The only file that includes CLI11, which is slow to compile.
#include "bridge/cli/command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>

#include "schedulers/slurm/option_table.hpp"
#include "support/error.hpp"

namespace bridge::cli {
namespace {

/// CLI11 reads a few words otherwise than sbatch does. They get this byte at their end, which no real
/// argument can hold, and lose it again after parsing.
constexpr char end_mark = '\0';

bool is_long_option(std::string_view word) {
  return word.starts_with("--");
}

bool looks_like_option(std::string_view word) {
  return word.size() > 1 && word[0] == '-';
}

bool needs_end_mark(const std::string& word) {
  // CLI11 would end the command at "++", and split "[a,b]" into two values.
  if (word == "++" || word.ends_with(']')) return true;
  // It would give "--comment=" the next word as its value, and read "--detach=true" as "--detach".
  if (is_long_option(word)) return contains(word, "=");
  // "-k" takes a value only in the same word, as in "-koff".
  const auto last =
      looks_like_option(word) ? slurm::find_option(std::string{'-', word.back()}) : std::nullopt;
  return last && last->takes == Takes::attached_value;
}

std::string without_end_mark(std::string word) {
  if (word.ends_with(end_mark)) word.pop_back();
  return word;
}

/// The options that a word could hold: "--mem" for "--mem=1G", and "-H" and "-O" for "-HO".
Strings spellings_in(const std::string& word) {
  if (!looks_like_option(word)) return {};
  if (is_long_option(word)) return {split_once(word, '=').first};
  Strings spellings;
  for (const char letter : word.substr(1)) spellings.push_back({'-', letter});
  return spellings;
}

std::string see_help(const Command& command) {
  return "see 'slurm-bridge " + command.name + " --help'";
}

Error unknown_option(const Command& command, const std::string& word) {
  const std::string spelling = spellings_in(without_end_mark(word)).at(0);
  Strings known;
  for (const auto& flag : command.flags + common_flags()) known.push_back("--" + flag.name);
  if (command.takes_sbatch_options) append(known, slurm::option_spellings());

  std::string hint = see_help(command);
  if (const auto close = nearest(spelling, known)) hint = "did you mean " + *close + "?";
  if (command.takes_sbatch_options) hint += "\na site's own sbatch option goes in --slurm-options";
  if (slurm::find_option(spelling) && contains_item(known, "--slurm-options"))
    hint = "pass sbatch's options in --slurm-options";
  return Error(command.name + " has no option " + spelling, hint);
}

/// Declares one command's options and operands to CLI11, and collects what CLI11 has found for them.
class CommandParser {
public:
  CommandParser(CLI::App& app, const Command& command, const Strings& words) : app_(app), command_(command) {
    for (const auto& flag : command.flags + common_flags())
      declare_option("--" + flag.name, {flag.name, flag.value.empty() ? Takes::nothing : Takes::value});
    declare_option("-h", {"help"});
    if (command.takes_sbatch_options) declare_sbatch_options(words);
    declare_operands(static_cast<int>(words.size()));
  }
  CommandParser(const CommandParser&) = delete;

  const Command& command() const { return command_; }

  /// In the order of the command line, since a later option beats an earlier one.
  ScannedWords parsed_words() const {
    refuse_unknown_options();
    ScannedWords parsed;
    std::map<const CLI::Option*, std::size_t> times_seen;
    for (const CLI::Option* option : app_.parse_order()) {
      const std::string& result = option->results().at(times_seen[option]++);
      if (option == operands_) {
        parsed.operands.push_back(without_end_mark(result));
      } else {
        parsed.options.push_back(read_option(option->get_name(), result));
      }
    }
    parsed.after_dashes = starts_after_dashes_ || (parsed.operands.empty() && has_seen_dashes());
    return parsed;
  }

  Error missing_value(const std::string& last_word) const {
    refuse_unknown_options();
    const std::string spelling = spellings_in(last_word).back();
    return Error(spelling + " needs a value", "write --" + forms_.at(spelling).name + "=VALUE");
  }

private:
  void declare_option(const std::string& spelling, const OptionForm& form) {
    if (!forms_.emplace(spelling, form).second) return;
    // To CLI11, a flag is an option that leaves the next word alone. It may still have "=VALUE".
    const bool is_flag = is_long_option(spelling) ? form.takes != Takes::value : form.takes == Takes::nothing;
    (is_flag ? app_.add_flag(spelling) : app_.add_option(spelling))->take_all();
  }

  /// CLI11 learns only where each of these ends. What their values mean is for `slurm::Options` to say.
  void declare_sbatch_options(const Strings& words) {
    for (const auto& word : words) {
      for (const auto& spelling : spellings_in(word)) {
        if (const auto form = slurm::find_option(spelling)) declare_option(spelling, *form);
      }
    }
  }

  /// CLI11 ends the command at "--" unless it still expects operands, so it is told to expect every word.
  void declare_operands(int word_count) {
    app_.positionals_at_end(ends_options_at_operand())->validate_positionals();
    operands_ = app_.add_option("operands")->expected(word_count)->take_all();
    operands_->check([this](const std::string& word) {
      if (operands_->empty()) starts_after_dashes_ = has_seen_dashes();
      const bool options_have_ended = has_seen_dashes() || (ends_options_at_operand() && !operands_->empty());
      // CLI11 takes "-5" and "---x" for operands.
      if (looks_like_option(word) && !options_have_ended) {
        refuse_unknown_options();
        throw unknown_option(command_, word);
      }
      return std::string();
    });
  }

  bool ends_options_at_operand() const { return command_.takes_sbatch_options && command_.most_operands > 1; }
  bool has_seen_dashes() const { return contains_item(app_.remaining(), "--"); }

  void refuse_unknown_options() const {
    for (const auto& word : app_.remaining()) {
      if (word != "--") throw unknown_option(command_, word);
    }
  }

  ScannedOption read_option(const std::string& spelling, const std::string& result) const {
    const OptionForm& form = forms_.at(spelling);
    const std::string value = without_end_mark(result);
    if (form.takes == Takes::value) return {form.name, value};
    const bool has_value = is_long_option(spelling) ? result.ends_with(end_mark)
                                                    : form.takes == Takes::attached_value && !value.empty();
    if (!has_value) return {form.name, std::nullopt};
    if (form.takes == Takes::nothing)
      throw Error(spelling + " takes no value", "write " + spelling + " alone");
    return {form.name, value};
  }

  CLI::App& app_;
  const Command& command_;
  /// By spelling: "--partition", "-p".
  std::map<std::string, OptionForm> forms_;
  CLI::Option* operands_ = nullptr;
  bool starts_after_dashes_ = false;
};

/// Adds the subcommand for a name such as "submit" or "ci run".
CLI::App& add_command(CLI::App& program, const std::string& name) {
  CLI::App* app = &program;
  for (const auto& word : split(name, ' ')) {
    const auto existing = app->get_subcommands([&](CLI::App* each) { return each->get_name() == word; });
    app = existing.empty() ? app->require_subcommand(0, 1)->add_subcommand(word) : existing[0];
  }
  return *app;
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

void check_arguments(const Command& command, const Arguments& arguments) {
  for (const auto& flag : command.flags) check_choices(flag, arguments);
  const Strings& operands = arguments.operands();
  if (operands.size() < command.least_operands) {
    throw Error(command.name + " needs " + command.operands, see_help(command));
  }
  if (operands.size() > command.most_operands) {
    throw Error(command.name + " does not expect '" + operands[command.most_operands] + "'",
                see_help(command));
  }
}

}  // namespace

std::optional<CommandLine> parse_command_line(const std::vector<Command>& commands, const Strings& words) {
  CLI::App program;
  // Help and the errors for unknown words are our own.
  program.set_help_flag();
  program.allow_extras();
  std::optional<CommandParser> parser;
  for (const auto& command : commands) {
    CLI::App& app = add_command(program, command.name);
    // Only the chosen command declares its options, which keeps the start quick.
    app.preparse_callback([&](std::size_t) {
      const bool is_first = program.remaining(true).empty();
      if (is_first) parser.emplace(app, command, words);
    });
  }

  Strings last_word_first(words.rbegin(), words.rend());
  for (auto& word : last_word_first) {
    if (needs_end_mark(word)) word += end_mark;
  }
  try {
    program.parse(last_word_first);
  } catch (const CLI::ArgumentMismatch&) {
    throw parser.value().missing_value(words.back());
  }
  if (!parser) return std::nullopt;
  Arguments arguments(parser->parsed_words());
  if (!arguments.has("help")) check_arguments(parser->command(), arguments);
  return CommandLine{&parser->command(), std::move(arguments)};
}

}  // namespace bridge::cli
