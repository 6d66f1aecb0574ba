#include "bridge/ci/expression/to_bash.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bridge/ci/expression/evaluate.hpp"
#include "bridge/ci/expression/functions.hpp"
#include "support/shell.hpp"

namespace bridge::ci {
namespace {

bool is_chain(const Expr& expr) {
  return expr.is_call("&&") || expr.is_call("||");
}

bool is_comparison(const Expr& expr) {
  return expr.is(Expr::Kind::call) && contains_item({"==", "!=", "<", "<=", ">", ">="}, expr.name());
}

bool is_text_test(const Expr& expr) {
  return expr.is_call("contains") || expr.is_call("startsWith") || expr.is_call("endsWith");
}

/// Whether the value is a text or null.
bool is_textual(const Expr& expr) {
  return expr.is(Expr::Kind::text) || expr.is(Expr::Kind::job_value) || expr.is_call("concat") ||
         (expr.is_call("||") && std::ranges::all_of(expr.items(), is_textual) &&
          !expr.items().back().is(Expr::Kind::job_value) && !is_chain(expr.items().back()));
}

bool is_simple(const Expr& expr) {
  if (expr.known()) return !expr.is_collection() && !contains(expr.name(), std::string_view("\0", 1));
  if (expr.is(Expr::Kind::job_value)) {
    return std::ranges::all_of(expr.name(), [](char letter) {
      return std::isalnum(static_cast<unsigned char>(letter)) != 0 || contains("_-./", {&letter, 1});
    });
  }
  if (!std::ranges::all_of(expr.items(), is_simple)) return false;
  if (is_comparison(expr)) {
    const auto is_numeric = [](const Expr& side) { return side.known() && !side.is(Expr::Kind::text); };
    const auto texts = std::ranges::count_if(expr.items(), is_textual);
    return (texts == 1 && std::ranges::any_of(expr.items(), is_numeric)) ||
           (texts == 2 && (expr.name() == "==" || expr.name() == "!="));
  }
  return is_chain(expr) || is_text_test(expr) || expr.is_call("!") || expr.is_call("concat");
}

std::string slot_word(const std::string& key) {
  return "\"${sb[" + key + "]-}\"";
}

std::string grouped(const Expr& expr, const std::string& test) {
  return is_chain(expr) || test.starts_with('!') ? "{ " + test + "; }" : test;
}

}  // namespace

std::string bash_word(std::string_view text) {
  const auto is_control = [](char letter) { return letter != '\0' && std::iscntrl(letter & 0xff) != 0; };
  if (std::ranges::none_of(text, is_control)) return shell_quote(text);
  shell_quote(text);  // Refuses a NUL byte.
  std::string word = "$'";
  for (const char letter : text) {
    if (letter == '\\' || letter == '\'') word += '\\';
    word += letter == '\n'       ? "\\n"
            : is_control(letter) ? fmt::format("\\x{:02x}", int{letter})
                                 : std::string{letter};
  }
  return word + "'";
}

std::string BashCompiler::new_job_value() {
  return fmt::format("value.{}", ++temporaries_);
}

/// The files are on the node, so the script hashes them first and the expression reads the result.
Expr BashCompiler::with_file_hashes(const Expr& expr) {
  if (expr.known()) return expr;
  std::vector<Expr> items;
  for (const auto& item : expr.items()) items.push_back(with_file_hashes(item));
  if (!expr.is_call("hashFiles")) return expr.with_items(items);
  const std::string job_value = new_job_value();
  std::string command = "sb_hash_files " + job_value;
  for (const auto& item : items) command += " " + word(item);
  preparation_.push_back(command);
  return Expr::job_value(job_value);
}

/// The question's number, its text for the reader, and the job values that the answer depends on.
std::string BashCompiler::question(const Expr& expr) {
  questions_.push_back(expr);
  Strings words{std::to_string(questions_.size()), bash_word(printable(expr.source()))};
  for (const auto& key : job_values_read(expr)) {
    if (!contains_item(words, bash_word(key))) words.push_back(bash_word(key));
  }
  return join(words, " ");
}

std::string BashCompiler::word(const Expr& expr) {
  if (expr.known()) return bash_word(expr.to_text());
  const Expr hashed = with_file_hashes(expr);
  if (is_simple(hashed) || hashed.is_call("concat")) return simple_word(hashed);
  const std::string job_value = new_job_value();
  preparation_.push_back("sb_ask " + job_value + " " + question(hashed));
  return slot_word(job_value);
}

std::string BashCompiler::simple_word(const Expr& expr) {
  if (expr.is(Expr::Kind::job_value)) return slot_word(expr.name());
  if (expr.is_call("concat")) {
    std::string text;
    for (const auto& item : expr.items()) {
      if (item.known() && item.to_text().empty()) continue;
      const std::string piece = word(item);
      text += contains("'\"$", piece.substr(0, 1)) ? piece : "'" + piece + "'";
    }
    return text.empty() ? "''" : text;
  }
  std::vector<std::pair<std::string, std::string>> branches;
  std::string otherwise = "false";
  if (is_chain(expr)) {
    for (std::size_t i = 0; i + 1 < expr.items().size(); ++i) {
      const Expr& item = expr.items()[i];
      branches.emplace_back(test(expr.is_call("&&") ? Expr::call("!", {item}) : item), word(item));
    }
    otherwise = word(expr.items().back());
  } else {
    branches.emplace_back(test(expr), "true");
  }
  const std::string job_value = new_job_value();
  std::string command;
  for (const auto& [condition, value] : branches)
    command +=
        fmt::format("{} {}; then sb[{}]={}; ", command.empty() ? "if" : "elif", condition, job_value, value);
  preparation_.push_back(fmt::format("{}else sb[{}]={}; fi", command, job_value, otherwise));
  return slot_word(job_value);
}

std::string BashCompiler::comparison(const Expr& expr) {
  const bool swapped = expr.items()[0].known();
  const Expr& left = expr.items()[swapped ? 1 : 0];
  const Expr& right = expr.items()[swapped ? 0 : 1];
  std::string symbol = expr.name();
  if (symbol == "!=") return "! " + comparison(Expr::call("==", expr.items()));
  if (!is_textual(right)) {
    if (swapped && symbol[0] != '=') symbol[0] = symbol[0] == '<' ? '>' : '<';
    return fmt::format("sb_compare {} '{}' {}", word(left), symbol, fmt::format("{}", right.to_number()));
  }
  if (left.is(Expr::Kind::job_value) && left.name() == "status" && right.known())
    return "sb_status_is " + word(right);
  // An empty job value is null, which equals "0" as well as "".
  const auto may_be_zero = [](const Expr& side) {
    return !side.known() || (side.truthy() && side.to_number() == 0);
  };
  const std::string operands = word(left) + " " + word(right);
  std::string alternatives;
  for (const auto& [job_value, other] : {std::pair(left, right), std::pair(right, left)}) {
    if (job_value.is(Expr::Kind::job_value) && may_be_zero(other))
      alternatives += fmt::format(" || sb_null_equals {} {}", job_value.name(), word(other));
  }
  return alternatives.empty() ? "sb_equal " + operands : "{ sb_equal " + operands + alternatives + "; }";
}

std::string BashCompiler::test(const Expr& unhashed) {
  if (unhashed.known()) return unhashed.truthy() ? "true" : "false";
  const Expr expr = with_file_hashes(unhashed);
  const auto& items = expr.items();
  if (expr.is_call("!")) return "! " + grouped(items[0], test(items[0]));
  if (is_chain(expr)) {
    Strings tests;
    for (const auto& item : items) {
      if (item.known() && item.truthy() == expr.is_call("&&") && !tests.empty()) continue;
      tests.push_back(is_chain(item) && item.name() != expr.name() ? grouped(item, test(item)) : test(item));
    }
    return join(tests, " " + expr.name() + " ");
  }
  if (!is_simple(expr)) return "sb_ask_whether " + question(expr);
  if (is_comparison(expr)) return comparison(expr);
  if (!is_text_test(expr)) return "sb_truthy " + word(expr);
  const std::string name = expr.is_call("contains") ? "contains" : replace_all(expr.name(), "With", "_with");
  return fmt::format("sb_{} {} {}", name, word(items[0]), word(items[1]));
}

}  // namespace bridge::ci
