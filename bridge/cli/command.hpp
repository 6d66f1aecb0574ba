#pragma once

#include <functional>
#include <optional>

#include "support/option_scanner.hpp"
#include "support/time.hpp"

namespace bridge::cli {

/// One flag. The parser, `--help`, the man page, the reference and shell completion are all made from these.
struct Flag {
  /// Without dashes.
  std::string name;
  /// What the value is called ("FILE", "DIR", "N", or choices as "a|b|c", which are checked); empty for a
  /// switch.
  std::string value;
  std::string help;
};
using Flags = std::vector<Flag>;

Flags operator+(Flags first, const Flags& second);

/// A parsed command line. Of a repeated flag, `value` gives the last.
class Arguments {
public:
  explicit Arguments(ScannedWords words) : words_(std::move(words)) {}

  bool has(std::string_view flag) const;
  std::optional<std::string> value(std::string_view flag) const;
  Strings values(std::string_view flag) const;
  std::optional<int> integer(std::string_view flag, int least, int most) const;
  std::optional<Seconds> duration(std::string_view flag) const;
  std::optional<Date> date(std::string_view flag) const;
  /// What a run is called in the history: the operands, as they were typed.
  std::string title() const;
  const Strings& operands() const { return words_.operands; }
  const ScannedWords& words() const { return words_; }

private:
  ScannedWords words_;
};

/// The headings of `--help`, in order.
enum class Section { jobs, benchmarks, pipelines, cluster, setup };

struct Command {
  /// One word, or two for a family such as "ci run".
  std::string name;
  Section section = Section::jobs;
  /// One line, without a full stop.
  std::string summary;
  /// As in the usage line: "RUN", "FILE...".
  std::string operands;
  std::size_t least_operands = 0;
  std::size_t most_operands = 0;
  Flags flags;
  /// Paragraphs for the command's own help.
  std::string details;
  /// Takes sbatch's options too, and its first operand ends the options unless it can have only one.
  bool takes_sbatch_options = false;
  /// Returns the exit code.
  std::function<int(const Arguments&)> run;
  /// A family has these, and no `run` of its own.
  std::vector<Command> members;
};

std::vector<Command> all_commands();
/// `all_commands`, by section, with each family replaced by its members.
std::vector<Command> runnable_commands();
/// The flags that every command takes.
Flags common_flags();
Flag json_flag();
std::string_view version();

}  // namespace bridge::cli
