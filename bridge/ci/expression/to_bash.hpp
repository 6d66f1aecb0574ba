#pragma once

#include "bridge/ci/expression/expr.hpp"

namespace bridge::ci {

/// Turns reduced expressions into bash that uses templates/ci/expressions.sh. The simple forms need nothing
/// else. Any other becomes a numbered question, which the script puts to the watching bridge.
class BashCompiler {
public:
  /// One word: the value as text.
  std::string word(const Expr& expr);
  /// A command list that succeeds if the value is truthy.
  std::string test(const Expr& expr);
  /// The commands that the script must run first, for the words and tests that were compiled since the last
  /// call.
  Strings take_preparation() { return std::exchange(preparation_, {}); }

  const std::vector<Expr>& questions() const { return questions_; }

private:
  Expr with_file_hashes(const Expr& expr);
  std::string simple_word(const Expr& expr);
  std::string comparison(const Expr& expr);
  std::string question(const Expr& expr);
  std::string new_job_value();

  Strings preparation_;
  std::vector<Expr> questions_;
  int temporaries_ = 0;
};

/// One word on one line, with nothing in it that sbatch refuses in a script.
std::string bash_word(std::string_view text);

}  // namespace bridge::ci
