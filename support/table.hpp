#pragma once

#include "support/text.hpp"

namespace bridge {

/// How many terminal cells valid UTF-8 takes, whatever the locale.
std::size_t display_width(std::string_view text);
/// Valid UTF-8 cut to `width` cells, with "…" where something is left out.
std::string clip_to_width(std::string_view text, std::size_t width);
/// Valid UTF-8 as lines of at most `width` cells, cut wherever they are full.
Strings wrap_to_width(std::string_view text, std::size_t width);
/// The width of the terminal on stdout, or 0 if it is none.
std::size_t terminal_width();

/// One line of CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe.
std::string csv_line(const Strings& cells);

/// Rows of foreign text in aligned columns, one line each.
class TextTable {
public:
  /// A last column that is `optional` is left out unless the whole table fits.
  enum class Fit { left, right, shrink, optional };
  struct Column {
    std::string title;
    Fit fit = Fit::left;
  };

  explicit TextTable(std::vector<Column> columns);
  void add(const Strings& cells);
  /// The heading, then the rows. Columns marked `shrink` give way to fit `width`, unless that is 0.
  Strings lines(std::size_t width) const;
  std::string render(std::size_t width = terminal_width()) const;

private:
  struct Cell {
    std::uint32_t size;
    std::uint32_t width;
  };

  std::vector<std::size_t> fitted_widths(std::size_t width) const;

  std::vector<Column> columns_;
  std::vector<std::size_t> widths_;
  /// Row after row; their texts follow each other in `text_`.
  std::vector<Cell> cells_;
  std::string text_;
};

}  // namespace bridge
