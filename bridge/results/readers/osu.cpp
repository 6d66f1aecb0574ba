#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "bridge/results/readers/log_lines.hpp"
#include "bridge/results/readers/numbers.hpp"
#include "bridge/results/readers/readers.hpp"

namespace bridge::results {
namespace {

struct OsuColumn {
  std::string label;
  std::string unit;
};

/// "Avg Latency(us)", "Bandwidth (MB/s)", "MB/s" and "Iterations" are one column each, whatever the spaces
/// between them.
std::vector<OsuColumn> osu_columns(std::span<const std::string> words) {
  std::vector<OsuColumn> columns;
  std::string label;
  for (const auto& word : words) {
    const auto [before, unit] = split_once(word, '(');
    label = trim(label + " " + before);
    if (unit.empty() && !contains(word, "/") && !contains_item({"Iterations", "Validation"}, word)) continue;
    columns.push_back({label, !unit.empty() ? split_once(unit, ')').first : contains(word, "/") ? word : ""});
    label.clear();
  }
  return columns;
}

class OsuReader {
public:
  void read(const LogLine& line) {
    const Strings& words = line.words;
    if (line.text.starts_with("# OSU ")) return begin_test(words);
    if (test_.empty()) return;
    if (line.text.starts_with("# Datatype:")) {
      const std::string type = replace_all(words.back(), ".", "");
      // The first is left out of the names, so that a history goes on across the release that began to print
      // it.
      if (datatypes_++ > 0) datatype_ = " " + type;
    } else if (words[0] == "#" && words.size() > 1 && (words[1] == "Size" || contains(line.text, "(us)"))) {
      has_size_ = words[1] == "Size";
      columns_ = osu_columns(std::span(words).subspan(has_size_ ? 2 : 1));
      decimals_.reset();
    } else if (!columns_.empty() && parse_number(words[0])) {
      add_row(line);
    }
  }

  ResultFile finish() {
    check_has_rows();
    return all_.finish();
  }

private:
  void check_has_rows() const {
    if (!test_.empty() && rows_ == 0) throw cut_short("the test '" + test_ + "' has no figures");
  }

  void begin_test(Strings words) {
    check_has_rows();
    if (words.back().starts_with('v') && contains(words.back(), ".")) words.pop_back();
    if (words.back() == "Test") words.pop_back();
    test_ = words.size() > 2 ? join({words.begin() + 2, words.end()}, " ") : "OSU";
    columns_.clear();
    datatype_.clear();
    datatypes_ = rows_ = 0;
  }

  void add_row(const LogLine& line) {
    const std::size_t first = has_size_ ? 1 : 0;
    const std::size_t count = first + columns_.size();
    const bool is_numbers = std::ranges::all_of(line.words, [](const std::string& word) {
      return parse_number(word) || word == "Pass" || word == "Fail";
    });
    // Other lines may start with a number too.
    if (!is_numbers || line.words.size() > count) return;
    // Each column has a fixed number of decimals, two by default.
    const std::size_t least_decimals = decimals_.value_or(columns_.back().unit.empty() ? 0 : 2);
    if (line.words.size() < count || (line.is_open && decimals_of(line.words.back()) < least_decimals))
      throw cut_short(fmt::format("line {} lacks some of its figures", line.number));
    decimals_ = decimals_of(line.words.back());
    ++rows_;
    const std::string name = test_ + datatype_ + (has_size_ ? " " + line.words[0] + " B" : "");
    all_.add_sample(name, columns_[0].unit, parse_number(line.words[first]).value_or(NAN));
    for (std::size_t at = 1; at < columns_.size(); ++at) {
      const std::string& word = line.words[first + at];
      if (word == "Fail") all_.at(name, columns_[0].unit).failure = "its validation failed";
      if (!columns_[at].unit.empty())
        all_.add_counter(name, columns_[at].label, columns_[at].unit, parse_number(word).value_or(NAN));
    }
  }

  Collector all_;
  std::string test_;
  std::string datatype_;
  std::vector<OsuColumn> columns_;
  bool has_size_ = true;
  std::optional<std::size_t> decimals_;
  int datatypes_ = 0;
  int rows_ = 0;
};

}  // namespace

MaybeResults read_osu_log(std::string_view text) {
  if (!text.starts_with("# OSU ") && !contains(text, "\n# OSU ")) return std::nullopt;
  OsuReader reader;
  for (LogLines lines(text); const LogLine* line = lines.next();) reader.read(*line);
  return reader.finish();
}

}  // namespace bridge::results
