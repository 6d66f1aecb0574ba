#pragma once

#include <memory>
#include <variant>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace bridge {

/// A value of a TOML file, with its file and line. Errors from every accessor name that place.
class TomlValue {
public:
  struct Entry;
  using Table = std::vector<Entry>;
  using List = std::vector<TomlValue>;

  /// Reads a file of at most 1 MiB, in the encodings and line ends that `read_text` accepts.
  static TomlValue load(const fs::path& file);

  const std::string& text() const;
  bool flag() const;
  double number() const;
  /// Text, a number or a boolean, as text.
  std::string scalar() const;
  const List& list() const;
  /// A list of texts, or one text.
  Strings texts() const;
  /// In the file's order.
  const Table& table() const;
  bool is_table() const { return std::holds_alternative<Table>(value_); }
  bool is_text() const { return std::holds_alternative<std::string>(value_); }

  /// Null if this table has no such key.
  const TomlValue* find(std::string_view key) const;
  /// Refuses any other key, naming the nearest known one.
  void allow_keys(const Strings& known) const;
  /// "FILE:LINE".
  const std::string& where() const { return where_; }
  Error error(const std::string& problem, const std::string& hint) const;

private:
  friend struct TomlConverter;
  template <typename T>
  const T& as(const std::string& expected, const std::string& example) const;

  std::variant<std::string, bool, double, List, Table> value_;
  std::string key_;
  std::string where_;
};

struct TomlValue::Entry {
  std::string key;
  TomlValue value;
};

/// Parses a value's text, and puts its place in the file before any error.
template <typename Parse>
auto parse_at(const TomlValue& value, const Parse& parse) {
  const std::string text = value.scalar();
  try {
    return parse(text);
  } catch (const Error& error) {
    throw value.error(error.what(), error.hint());
  }
}

}  // namespace bridge
