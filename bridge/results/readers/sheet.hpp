#pragma once

#include <functional>
#include <set>
#include <unordered_map>

#include "support/text.hpp"

namespace bridge::results {

struct CsvRow {
  std::size_t line = 1;
  Strings cells{""};
  bool quote_left_open = false;
};

/// Reads one row at a time, so that a file's rows are never all in memory.
class CsvReader {
public:
  CsvReader(std::string_view text, char separator) : text_(text), separator_(separator) {}

  /// The next row that is not empty.
  std::optional<CsvRow> next();

private:
  CsvRow read_row();

  std::string_view text_;
  char separator_;
  std::size_t at_ = 0;
  std::size_t line_ = 1;
};

/// The rows below a header, with cells by column name in lower case.
class Sheet {
public:
  /// Nothing if no row near the top has all of these columns.
  static std::optional<Sheet> find(std::string_view text, const Strings& columns);
  /// The sheet whose header is the first row, if that has several titles, none a number, and the next row has
  /// a number.
  static std::optional<Sheet> of_numbers(std::string_view text);

  /// As they are written.
  const Strings& titles() const { return titles_; }
  const Strings& columns() const { return header_; }
  /// Calls `visit` with each row of data, and with whether it is the last.
  void for_each_row(const std::function<void(const CsvRow&, bool)>& visit) const;
  const std::string& cell(const CsvRow& row, const std::string& column) const;
  /// Works out the decimal mark from the numbers that are unambiguous.
  void learn_decimal_mark(const Strings& columns);
  /// NaN where the cell says that there is no value.
  double number(const CsvRow& row, const std::string& column) const;

private:
  Sheet(Strings titles, char separator, CsvReader below_header);

  std::optional<CsvRow> next_data(CsvReader& reader) const;
  bool holds_data(const CsvRow& row) const;

  Strings titles_;
  Strings header_;
  std::unordered_map<std::string, std::size_t> positions_;
  char separator_;
  CsvReader below_header_;
  std::set<char> marks_;
};

/// Whether a cell holds a number, with either decimal mark.
bool is_sheet_number(std::string_view cell);

}  // namespace bridge::results
