#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "bridge/results/readers/numbers.hpp"
#include "bridge/results/readers/readers.hpp"
#include "bridge/results/readers/unicode.hpp"

namespace bridge::results {
namespace {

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
  std::optional<CsvRow> next() {
    while (at_ < text_.size()) {
      CsvRow row = read_row();
      for (auto& cell : row.cells) cell = clean_name(cell);
      if (!std::ranges::all_of(row.cells, &std::string::empty)) return row;
    }
    return std::nullopt;
  }

private:
  CsvRow read_row() {
    // As many as a spreadsheet has. Further separators are text of the last cell.
    constexpr std::size_t most_cells_in_row = 16'384;
    CsvRow row{.line = line_};
    bool is_blank = true;
    while (at_ < text_.size()) {
      const char letter = text_[at_++];
      const bool line_break = letter == '\n' || letter == '\r';
      line_ += line_break ? 1 : 0;
      if (row.quote_left_open) {
        row.quote_left_open = letter != '"' || text_.substr(at_, 1) == "\"";
        if (row.quote_left_open) row.cells.back() += letter;
        if (row.quote_left_open && letter == '"') ++at_;
      } else if (letter == '"' && is_blank) {
        row.quote_left_open = true;
        is_blank = false;
      } else if (letter == separator_ && row.cells.size() < most_cells_in_row) {
        row.cells.emplace_back();
        is_blank = true;
      } else if (line_break) {
        break;
      } else {
        row.cells.back() += letter;
        is_blank = is_blank && (letter == ' ' || letter == '\t');
      }
    }
    return row;
  }

  std::string_view text_;
  char separator_;
  std::size_t at_ = 0;
  std::size_t line_ = 1;
};

/// The rows below a header, with cells by column name.
class Sheet {
public:
  /// Nothing if no row near the top has all of these columns.
  static std::optional<Sheet> find(std::string_view text, const Strings& columns) {
    constexpr std::size_t most_title_rows = 30;
    for (const char separator : {',', ';', '\t', '|'}) {
      CsvReader reader(text, separator);
      for (std::size_t i = 0; i < most_title_rows; ++i) {
        const auto row = reader.next();
        if (!row) break;
        const Strings header = lowered(row->cells);
        if (!std::ranges::all_of(columns, [&](const auto& name) { return contains_item(header, name); }))
          continue;
        for (const auto& name : columns) {
          if (std::ranges::count(header, name) > 1) {
            throw Error("it has two columns named '" + name + "'", "rename or remove one");
          }
        }
        return Sheet(header, separator, reader);
      }
    }
    return std::nullopt;
  }

  /// Calls `visit` with each row of data, and with whether it is the last.
  void for_each_row(const std::function<void(const CsvRow&, bool)>& visit) const {
    CsvReader reader = below_header_;
    auto row = next_data(reader);
    if (!row) throw Error("it has a header and no rows", "check that the benchmark ran to its end");
    while (row) {
      auto following = next_data(reader);
      visit(*row, !following);
      row = std::move(following);
    }
  }

  const std::string& cell(const CsvRow& row, const std::string& column) const {
    const auto position = static_cast<std::size_t>(std::ranges::find(header_, column) - header_.begin());
    if (position < row.cells.size()) return row.cells[position];
    throw Error(fmt::format("line {} has no {}", row.line, column), "check that the file is not truncated");
  }

  /// Works out the decimal mark from the numbers that are unambiguous.
  void learn_decimal_mark(const Strings& columns) {
    for_each_row([&](const CsvRow& row, bool /*is_last*/) {
      for (const auto& column : columns) {
        const bool by_point = parse_local_number(cell(row, column), '.').has_value();
        if (by_point != parse_local_number(cell(row, column), ',').has_value())
          marks_.insert(by_point ? '.' : ',');
      }
    });
  }

  /// NaN where the cell says that there is no value.
  double number(const CsvRow& row, const std::string& column) const {
    std::string text = cell(row, column);
    if (text.ends_with('%')) text.pop_back();
    static const Strings no_value{"", "-", "na", "n/a", "#n/a", "null", "none", "failed", "error"};
    if (contains_item(no_value, to_lower(text))) return NAN;
    const auto by_point = parse_local_number(text, '.');
    const auto by_comma = parse_local_number(text, ',');
    if (!by_point && !by_comma) {
      throw Error(fmt::format("line {}: the {} '{}' is not a number", row.line, column, text),
                  "write the number alone, and its unit in the unit column");
    }
    if (!by_point || !by_comma || *by_point == *by_comma || std::isnan(*by_point))
      return by_point ? *by_point : *by_comma;
    if (marks_.size() == 1) return marks_.contains('.') ? *by_point : *by_comma;
    if (marks_.empty() && separator_ != ';' && !contains(text, ",")) return *by_point;
    throw Error(fmt::format("line {}: '{}' could be {} or {}", row.line, text, *by_point, *by_comma),
                "save the file without thousands separators, and with another number of decimals than three");
  }

private:
  Sheet(Strings header, char separator, CsvReader below_header)
      : header_(std::move(header)), separator_(separator), below_header_(below_header) {}

  static Strings lowered(Strings cells) {
    for (auto& cell : cells) cell = to_lower(cell);
    return cells;
  }

  std::optional<CsvRow> next_data(CsvReader& reader) const {
    auto row = reader.next();
    while (row && !holds_data(*row)) row = reader.next();
    return row;
  }

  bool holds_data(const CsvRow& row) const {
    if (row.quote_left_open) {
      throw Error(fmt::format("line {}: a quote is not closed", row.line),
                  "check that the file is not truncated");
    }
    const bool is_comment = row.cells.size() == 1 && row.cells[0].starts_with('#');
    if (is_comment || lowered(row.cells) == header_) return false;
    for (std::size_t extra = header_.size(); extra < row.cells.size(); ++extra) {
      if (row.cells[extra].empty()) continue;
      throw Error(fmt::format("line {} has more cells than the header", row.line),
                  fmt::format("put quotes around a name or number that holds '{}'", separator_));
    }
    return true;
  }

  Strings header_;
  char separator_;
  CsvReader below_header_;
  std::set<char> marks_;
};

ResultFile read_value_sheet(Sheet& sheet) {
  Collector all;
  sheet.learn_decimal_mark({"value"});
  std::optional<bool> first_has_unit;
  sheet.for_each_row([&](const CsvRow& row, bool is_last) {
    const std::string& name = sheet.cell(row, "name");
    if (name.empty())
      throw Error(fmt::format("line {} has no name", row.line), "name the benchmark in every row");
    const bool has_unit = !sheet.cell(row, "unit").empty();
    if (!first_has_unit) first_has_unit = has_unit;
    const bool is_footer =
        is_last && !has_unit && *first_has_unit && contains_item({"total", "sum", "average"}, to_lower(name));
    if (!is_footer) all.add_sample(name, sheet.cell(row, "unit"), sheet.number(row, "value"));
  });
  return all.finish();
}

ResultFile read_hyperfine_sheet(Sheet& sheet) {
  Collector all;
  sheet.learn_decimal_mark({"mean", "median", "stddev"});
  sheet.for_each_row([&](const CsvRow& row, bool /*is_last*/) {
    const std::string& command = sheet.cell(row, "command");
    Measurement& measurement = all.at(all.unused_name(command.empty() ? "''" : command), "s");
    measurement.summary = {sheet.number(row, "mean"), sheet.number(row, "median")};
    if (const double deviation = sheet.number(row, "stddev"); deviation > 0)
      measurement.summary.deviation = deviation;
    if (!std::isfinite(measurement.summary.mean + measurement.centre()))
      measurement.failure = "it has no value";
    sheet.cell(row, "max");  // A row without its last figure was cut short.
  });
  return all.finish();
}

}  // namespace

ResultFile read_csv_results(const std::string& text) {
  const Strings columns{"name", "unit", "value"};
  auto sheet = Sheet::find(text, columns);
  const bool is_hyperfine = !sheet;
  if (is_hyperfine) sheet = Sheet::find(text, {"command", "mean", "stddev", "median", "max"});
  if (sheet) return is_hyperfine ? read_hyperfine_sheet(*sheet) : read_value_sheet(*sheet);

  for (const auto& missing : columns) {
    Strings others = columns;
    std::erase(others, missing);
    if (Sheet::find(text, others)) {
      throw UnknownFormat("it has no column '" + missing + "'", "the header needs name, unit and value");
    }
  }
  throw unknown_format();
}

}  // namespace bridge::results
