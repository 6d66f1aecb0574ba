#pragma once

#include "support/text.hpp"

namespace bridge::results {

/// A line of a log, without colours.
struct LogLine {
  std::size_t number = 0;
  std::string text;
  /// Of the text; at most a thousand.
  Strings words;
  /// No line break follows it: an editor may have saved it so, or it was cut.
  bool is_open = false;
};

class LogLines {
public:
  explicit LogLines(std::string_view text) : rest_(text) {}
  /// The next line that is not blank, or null. It holds until the next call.
  const LogLine* next();

private:
  std::string_view rest_;
  LogLine line_;
};

/// How many digits follow a number's decimal mark.
std::size_t decimals_of(std::string_view number);

}  // namespace bridge::results
