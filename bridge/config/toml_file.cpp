#include "bridge/config/toml_file.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

namespace bridge {
namespace {

/// Where the string that starts at `at` ends: the place of its last quote.
std::size_t end_of_string(std::string_view text, std::size_t at) {
  const char quote = text[at];
  const std::string triple(3, quote);
  const bool is_long = text.substr(at, 3) == triple;
  for (at += is_long ? 3 : 1; at < text.size(); ++at) {
    if (quote == '"' && text[at] == '\\') {
      ++at;
    } else if (is_long && text.substr(at, 3) == triple) {
      // Quotes just before the closing three belong to the string.
      return std::min(text.find_first_not_of(quote, at), text.size()) - 1;
    } else if (!is_long && text[at] == quote) {
      break;
    }
  }
  return at;
}

/// The parser recurses once for each part of a dotted key, with no limit of its own.
void check_nesting(std::string_view text, const fs::path& file) {
  constexpr int deepest = 32;
  int brackets = 0;
  int key_parts = 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"' || letter == '\'') at = end_of_string(text, at);
    if (letter == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (letter == '[' || letter == '{') ++brackets;
    if (letter == ']' || letter == '}') --brackets;
    if (letter == '.') ++key_parts;
    if (letter == '=' || letter == ',' || letter == '\n') key_parts = 1;
    if (brackets <= deepest && key_parts <= deepest) continue;
    throw Error(fmt::format("{}:{}: this is nested deeper than the limit of {} levels", file.string(),
                            std::ranges::count(text.substr(0, at), '\n') + 1, deepest),
                "check that this is the right file; put quotes around a key that holds dots");
  }
}

}  // namespace

struct TomlConverter {
  std::string file;

  TomlValue convert(const toml::node& node, const std::string& key) const {
    TomlValue value;
    // Shortened, because each item of a list gets a copy. Only messages use it.
    value.key_ = key.substr(0, 100);
    value.where_ = fmt::format("{}:{}", file, std::max<unsigned>(node.source().begin.line, 1));
    if (const auto* table = node.as_table()) {
      std::vector<std::pair<const toml::key*, const toml::node*>> ordered;
      for (const auto& [name, child] : *table) ordered.emplace_back(&name, &child);
      std::ranges::stable_sort(ordered, [](const auto& one, const auto& other) {
        return one.first->source().begin < other.first->source().begin;
      });
      auto& entries = value.value_.emplace<TomlValue::Table>();
      for (const auto& [name, child] : ordered) {
        entries.push_back({std::string(name->str()), convert(*child, std::string(name->str()))});
      }
    } else if (const auto* array = node.as_array()) {
      auto& items = value.value_.emplace<TomlValue::List>();
      for (const auto& item : *array) items.push_back(convert(item, key));
    } else if (node.is_string()) {
      value.value_ = node.as_string()->get();
    } else if (node.is_boolean()) {
      value.value_ = node.as_boolean()->get();
    } else if (const auto number = node.value<double>()) {
      value.value_ = *number;
    } else {
      throw value.error("'" + key + "' is a date, a time or too large a number", "put it in quotes");
    }
    return value;
  }
};

TomlValue TomlValue::load(const fs::path& file) {
  const std::string text = read_text(file, 1 << 20);
  check_nesting(text, file);
  try {
    return TomlConverter{file}.convert(toml::parse(text), file.filename());
  } catch (const toml::parse_error& error) {
    throw Error(
        fmt::format("{}:{}: {}", file.string(), error.source().begin.line, error.description()),
        "the file is TOML, in UTF-8: [table] headers and key = \"value\" lines, with straight quotes");
  }
}

template <typename T>
const T& TomlValue::as(const std::string& expected, const std::string& example) const {
  if (const T* value = std::get_if<T>(&value_)) return *value;
  throw error("'" + key_ + "' must be " + expected, "write it as in " + replace_all(example, "KEY", key_));
}

const std::string& TomlValue::text() const {
  return as<std::string>("text", "KEY = \"...\"");
}

bool TomlValue::flag() const {
  return as<bool>("true or false", "KEY = true");
}

double TomlValue::number() const {
  return as<double>("a number", "KEY = 5");
}

std::string TomlValue::scalar() const {
  if (const auto* value = std::get_if<double>(&value_)) return fmt::format("{}", *value);
  if (const auto* value = std::get_if<bool>(&value_)) return *value ? "true" : "false";
  return text();
}

const TomlValue::List& TomlValue::list() const {
  return as<List>("a list", R"(KEY = ["a", "b"])");
}

Strings TomlValue::texts() const {
  if (is_text()) return {text()};
  Strings items;
  for (const auto& item : list()) items.push_back(item.text());
  return items;
}

const TomlValue::Table& TomlValue::table() const {
  return as<Table>("a table", "[KEY], with its keys on the lines below");
}

const TomlValue* TomlValue::find(std::string_view key) const {
  const auto found = std::ranges::find(table(), key, &Entry::key);
  return found == table().end() ? nullptr : &found->value;
}

void TomlValue::allow_keys(const Strings& known) const {
  for (const auto& [key, value] : table()) {
    if (contains_item(known, key)) continue;
    const auto close = nearest(key, known);
    throw value.error("unknown key '" + key + "'",
                      close ? "did you mean '" + *close + "'?" : "the keys here are " + join(known, ", "));
  }
}

Error TomlValue::error(const std::string& problem, const std::string& hint) const {
  return Error(where_ + ": " + problem, hint);
}

}  // namespace bridge
