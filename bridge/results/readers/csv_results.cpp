#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "bridge/results/readers/numbers.hpp"
#include "bridge/results/readers/readers.hpp"

namespace bridge::results {
namespace {

struct CsvRow {
  std::size_t line = 1;
  Strings cells{""};
  bool quote_left_open = false;
};

std::string trim_cell(std::string_view cell) {
  for (cell = trim(cell); cell.starts_with("\u00a0");) cell = trim(cell.substr(2));
  while (cell.ends_with("\u00a0")) cell = trim(cell.substr(0, cell.size() - 2));
  return std::string(cell);
}

/// The first `most` rows that are not empty.
std::vector<CsvRow> split_csv(std::string_view text, char separator, std::size_t most = SIZE_MAX) {
  std::vector<CsvRow> rows;
  CsvRow row;
  std::size_t line = 1;
  const auto end_row = [&] {
    for (auto& cell : row.cells) cell = trim_cell(cell);
    if (!join(row.cells, "").empty()) rows.push_back(std::move(row));
    row = {.line = line};
  };
  for (std::size_t at = 0; at < text.size() && rows.size() < most; ++at) {
    const char letter = text[at];
    const bool line_break = letter == '\n' || letter == '\r';
    line += line_break ? 1 : 0;
    if (row.quote_left_open) {
      row.quote_left_open = letter != '"' || text.substr(at, 2) == "\"\"";
      if (row.quote_left_open) row.cells.back() += letter;
      if (row.quote_left_open && letter == '"') ++at;
    } else if (letter == '"' && trim(row.cells.back()).empty()) {
      row.quote_left_open = true;
    } else if (letter == separator) {
      row.cells.emplace_back();
    } else if (line_break) {
      end_row();
    } else {
      row.cells.back() += letter;
    }
  }
  end_row();
  return rows;
}

/// Spreadsheets on Windows save "CSV" in a Latin code page.
std::string as_utf8(const std::string& text) {
  const auto continues = [&](std::size_t at) { return at < text.size() && (text[at] & 0xC0) == 0x80; };
  bool is_utf8 = true;
  for (std::size_t at = 0; at < text.size() && is_utf8; ++at) {
    if ((text[at] & 0x80) == 0) continue;
    is_utf8 = !continues(at) && continues(at + 1);
    while (continues(at + 1)) ++at;
  }
  if (is_utf8) return text;
  std::string converted;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code >= 0x80) converted += static_cast<char>(0xC0 | code >> 6);
    converted += static_cast<char>(code >= 0x80 ? 0x80 | (code & 0x3F) : code);
  }
  return converted;
}

/// The rows below a header, with cells by column name.
class Sheet {
public:
  /// Nothing if no row near the top has all of these columns.
  static std::optional<Sheet> find(std::string_view text, const Strings& columns) {
    constexpr std::size_t most_title_rows = 30;
    for (const char separator : {',', ';', '\t', '|'}) {
      const auto top = split_csv(text, separator, most_title_rows);
      for (std::size_t i = 0; i < top.size(); ++i) {
        const Strings header = lowered(top[i].cells);
        if (!std::ranges::all_of(columns, [&](const auto& name) { return contains_item(header, name); }))
          continue;
        Sheet sheet(header, separator);
        auto all = split_csv(text, separator);
        for (std::size_t below = i + 1; below < all.size(); ++below) sheet.add(std::move(all[below]));
        for (const auto& name : columns) {
          if (std::ranges::count(header, name) > 1) {
            throw Error("it has two columns named '" + name + "'", "rename or remove one");
          }
        }
        return sheet;
      }
    }
    return std::nullopt;
  }

  const std::vector<CsvRow>& rows() const { return rows_; }

  const std::string& cell(const CsvRow& row, const std::string& column) const {
    const auto position = static_cast<std::size_t>(std::ranges::find(header_, column) - header_.begin());
    if (position < row.cells.size()) return row.cells[position];
    throw Error(fmt::format("line {} has no {}", row.line, column), "check that the file is not truncated");
  }

  /// Settles the decimal mark from the numbers that can be read in one way only.
  void learn_decimal_mark(const Strings& columns) {
    for (const auto& row : rows_) {
      for (const auto& column : columns) {
        const bool by_point = parse_local_number(cell(row, column), '.').has_value();
        if (by_point != parse_local_number(cell(row, column), ',').has_value())
          marks_.insert(by_point ? '.' : ',');
      }
    }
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
  Sheet(Strings header, char separator) : header_(std::move(header)), separator_(separator) {}

  static Strings lowered(Strings cells) {
    for (auto& cell : cells) cell = to_lower(cell);
    return cells;
  }

  void add(CsvRow row) {
    if (row.quote_left_open) {
      throw Error(fmt::format("line {}: a quote is not closed", row.line),
                  "check that the file is not truncated");
    }
    const bool is_comment = row.cells.size() == 1 && row.cells[0].starts_with('#');
    if (is_comment || lowered(row.cells) == header_) return;
    for (std::size_t extra = header_.size(); extra < row.cells.size(); ++extra) {
      if (row.cells[extra].empty()) continue;
      throw Error(fmt::format("line {} has more cells than the header", row.line),
                  fmt::format("put quotes around a name or number that holds '{}'", separator_));
    }
    rows_.push_back(std::move(row));
  }

  Strings header_;
  char separator_;
  std::vector<CsvRow> rows_;
  std::set<char> marks_;
};

ResultFile read_value_sheet(Sheet& sheet) {
  Collector all;
  sheet.learn_decimal_mark({"value"});
  for (const auto& row : sheet.rows()) {
    const std::string& name = sheet.cell(row, "name");
    if (name.empty())
      throw Error(fmt::format("line {} has no name", row.line), "name the benchmark in every row");
    const bool is_footer = &row == &sheet.rows().back() && sheet.cell(row, "unit").empty() &&
                           !sheet.cell(sheet.rows().front(), "unit").empty() &&
                           contains_item({"total", "sum", "average"}, to_lower(name));
    if (!is_footer) all.add_sample(name, sheet.cell(row, "unit"), sheet.number(row, "value"));
  }
  return all.finish();
}

ResultFile read_hyperfine_sheet(Sheet& sheet) {
  Collector all;
  sheet.learn_decimal_mark({"mean", "median", "stddev"});
  for (const auto& row : sheet.rows()) {
    Measurement& measurement = all.at(all.unused_name(sheet.cell(row, "command")), "s");
    measurement.summary = {sheet.number(row, "mean"), sheet.number(row, "median")};
    if (const double deviation = sheet.number(row, "stddev"); deviation > 0)
      measurement.summary.deviation = deviation;
    if (!std::isfinite(measurement.summary.mean + measurement.centre()))
      measurement.failure = "it has no value";
    sheet.cell(row, "max");  // A row without its last figure was cut short.
  }
  return all.finish();
}

}  // namespace

ResultFile read_csv_results(const std::string& text) {
  const std::string utf8 = as_utf8(text);
  const Strings columns{"name", "unit", "value"};
  auto sheet = Sheet::find(utf8, columns);
  const bool is_hyperfine = !sheet;
  if (is_hyperfine) sheet = Sheet::find(utf8, {"command", "mean", "stddev", "median", "max"});
  if (sheet && sheet->rows().empty())
    throw Error("it has a header and no rows", "check that the benchmark ran to its end");
  if (sheet) return is_hyperfine ? read_hyperfine_sheet(*sheet) : read_value_sheet(*sheet);

  for (const auto& missing : columns) {
    Strings others = columns;
    std::erase(others, missing);
    if (Sheet::find(utf8, others)) {
      throw Error("it has no column '" + missing + "'", "the header needs name, unit and value");
    }
  }
  throw unknown_format();
}

}  // namespace bridge::results
