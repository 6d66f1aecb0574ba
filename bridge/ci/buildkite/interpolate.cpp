#include "bridge/ci/buildkite/interpolate.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace bridge::ci::buildkite {
namespace {

std::size_t name_length(std::string_view text) {
  if (text.empty() || std::isalpha(static_cast<unsigned char>(text[0])) == 0) return 0;
  const auto is_part = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return std::ranges::find_if_not(text, is_part) - text.begin();
}

[[noreturn]] void refuse_form(std::string_view text) {
  throw Error("Buildkite cannot interpolate " + split_once(text.substr(0, 60), '\n').first,
              "write $$ for a dollar sign that the job's shell should see");
}

/// The length of the "${...}" that `text` begins with.
std::size_t braced_length(std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size() && depth < 20; ++at) {
    if (text.substr(at).starts_with("${")) ++depth;
    if (text[at] == '}' && --depth == 0) return at + 1;
  }
  refuse_form(text);
}

std::string substring(const std::string& value, std::string_view range, std::string_view whole) {
  const Strings parts = split(range, ':', 2);
  const auto size = std::ssize(value);
  const auto offset = parse_integer(trim(parts[0]));
  const auto length = parts.size() > 1 ? parse_integer(trim(parts[1])) : std::optional<std::int64_t>(size);
  if (!offset || !length) refuse_form(whole);
  const auto from = std::clamp<std::int64_t>(*offset < 0 ? size + *offset : *offset, 0, size);
  const auto to = *length < 0 ? size + *length : from + std::min<std::int64_t>(*length, size);
  return value.substr(from, std::max<std::int64_t>(to - from, 0));
}

}  // namespace

std::string interpolate(std::string_view text, const Variables& variables, const Strings& deferred) {
  std::string result;
  while (!text.empty()) {
    if (result.size() > 4 << 20) throw Error("with its variables filled in, a text is larger than 4 MiB");
    const bool is_braced = text.starts_with("${");
    const std::size_t length = text[0] == '$' ? name_length(text.substr(is_braced ? 2 : 1)) : 0;
    if (is_braced && length == 0) refuse_form(text);
    if (length == 0) {
      const bool is_escape = text.starts_with("$$") || text.starts_with("\\$");
      const std::size_t taken = is_escape || text.starts_with("\\\\") ? 2 : 1;
      result += is_escape ? "$" : text.substr(0, taken);
      text.remove_prefix(taken);
      continue;
    }
    const std::string_view whole = text.substr(0, is_braced ? braced_length(text) : length + 1);
    const std::string name(whole.substr(is_braced ? 2 : 1, length));
    const std::string_view rest = is_braced ? whole.substr(length + 2, whole.size() - length - 3) : "";
    const bool is_set = variables.contains(name);
    const std::string value = is_set ? variables.at(name) : "";
    text.remove_prefix(whole.size());
    if (contains_item(deferred, name)) {
      result += whole;
    } else if (rest.empty()) {
      result += value;
    } else if (rest.starts_with(":-")) {
      result += value.empty() ? interpolate(rest.substr(2), variables, deferred) : value;
    } else if (rest[0] == '-') {
      result += is_set ? value : interpolate(rest.substr(1), variables, deferred);
    } else if (rest[0] == '?') {
      if (!is_set)
        throw Error("$" + name + ": " + std::string(rest.size() > 1 ? rest.substr(1) : "not set"),
                    "give it with --var " + name + "=VALUE");
      result += value;
    } else if (rest[0] == ':') {
      result += substring(value, rest.substr(1), whole);
    } else {
      refuse_form(whole);
    }
  }
  return result;
}

}  // namespace bridge::ci::buildkite
