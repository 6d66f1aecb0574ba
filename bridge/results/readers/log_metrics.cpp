#include "bridge/results/readers/log_metrics.hpp"

#include <re2/re2.h>

#include "bridge/results/readers/numbers.hpp"

namespace bridge::results {
namespace {

/// RE2 has taken "(?<name>" for "(?P<name>" only since 2023.
std::string with_python_groups(std::string_view pattern) {
  std::string text;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    text += pattern[at];
    if (pattern[at] == '\\' && at + 1 < pattern.size()) {
      text += pattern[++at];
    } else if (pattern.substr(at, 3) == "(?<" && pattern.find_first_of("=!", at) != at + 3) {
      text += "?P";
      ++at;
    }
  }
  return text;
}

}  // namespace

LogPattern::LogPattern(const std::string& pattern) {
  RE2::Options options;
  options.set_log_errors(false);
  expression_ = std::make_shared<RE2>("(?m)" + with_python_groups(pattern), options);
  if (!expression_->ok())
    throw Error("the pattern cannot be read: " + expression_->error(),
                "use RE2's syntax, which has no look-around and no back-references");
  auto groups = expression_->NamedCapturingGroups();
  value_group_ = groups["value"];
  name_group_ = groups["name"];
  if (value_group_ == 0)
    throw Error("the pattern has no group called value", R"(put the number in one: (?<value>[\d.]+))");
}

std::vector<LogPattern::Match> LogPattern::matches_in(std::string_view text) const {
  constexpr std::size_t most_matches = 1'000'000;
  std::vector<Match> matches;
  std::vector<re2::StringPiece> groups(std::max(value_group_, name_group_) + 1);
  const re2::StringPiece whole(text.data(), text.size());
  for (std::size_t at = 0;
       at < text.size() && expression_->Match(whole, at, text.size(), RE2::UNANCHORED, groups.data(),
                                              static_cast<int>(groups.size()));) {
    const std::string written(groups[value_group_]);
    // Fortran writes "1.5D+03".
    auto value = parse_number(replace_all(written, "D", "E"));
    if (!value) value = parse_local_number(written, '.');
    if (!value)
      throw Error("its value '" + written.substr(0, 80) + "' is not a number",
                  "let the group 'value' hold the number alone");
    if (matches.size() == most_matches)
      throw Error("it matches over a million times", "make the pattern narrower");
    matches.push_back({names_benchmarks() ? std::string(groups[name_group_]) : "", *value});
    at = std::max(at + 1, static_cast<std::size_t>(groups[0].data() - text.data()) + groups[0].size());
  }
  return matches;
}

}  // namespace bridge::results
