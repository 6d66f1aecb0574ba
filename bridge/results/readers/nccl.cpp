#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bridge/results/readers/log_lines.hpp"
#include "bridge/results/readers/numbers.hpp"
#include "bridge/results/readers/readers.hpp"

namespace bridge::results {
namespace {

/// Below this, the bandwidth is printed with too few digits to compare.
constexpr std::int64_t smallest_bandwidth_size = 1 << 20;

/// One run of a program such as all_reduce_perf. Its columns differ between releases, so they are found by
/// title.
class NcclTable {
public:
  NcclTable(const Strings& header, std::string program)
      : titles_(header.begin() + 1, header.end()), program_(std::move(program)) {}

  bool is_row(const Strings& words) const {
    return parse_integer(words[0]) && (words.size() == 1 || parse_integer(words[1]));
  }

  void add_row(Collector& all, const LogLine& line) {
    Strings words = line.words;
    // Before 2.13, a row has no word for an operation that its collective lacks.
    const auto first = static_cast<std::size_t>(std::ranges::find(titles_, "algbw") - titles_.begin()) - 1;
    if (words.size() + 1 == titles_.size() && contains_item(titles_, "redop") && words.size() > 3 &&
        parse_number(words[3]))
      words.insert(words.begin() + 3, "none");
    if (words.size() < titles_.size())
      throw cut_short(fmt::format("line {} lacks some of its figures", line.number));
    Strings parts{program_, words[0] + " B"};
    for (std::size_t at = 2; at < first; ++at) {
      if (words[at] != "none" && words[at] != "-1")
        parts.push_back(titles_[at] == "root" ? "root " + words[at] : words[at]);
    }
    const std::string stem(trim(join(parts, " ")));
    for (std::size_t at = first; at + 3 < titles_.size(); ++at) {
      if (titles_[at + 1] != "algbw") continue;
      const std::string& name = names_.emplace_back(stem + (at == first ? " out-of-place" : " in-place"));
      all.add_sample(name, "us", parse_number(words[at]).value_or(NAN));
      if (titles_[at + 3] == "#wrong" && parse_number(words[at + 3]) > 0) {
        all.at(name, "us").failure = words[at + 3] + " values were wrong";
        has_named_failure_ = true;
      }
      all.add_counter(name, "algbw", "GB/s", parse_number(words[at + 1]).value_or(NAN));
      all.add_counter(name, "busbw", "GB/s", parse_number(words[at + 2]).value_or(NAN)).is_counter =
          parse_integer(words[0]) < smallest_bandwidth_size;
    }
  }

  /// Older releases do not say which size has failed.
  void fail(Collector& all, const std::string& reason) const {
    for (const auto& name : has_named_failure_ ? Strings() : names_) all.at(name, "us").failure = reason;
  }

private:
  Strings titles_;
  std::string program_;
  Strings names_;
  bool has_named_failure_ = false;
};

bool is_nccl_header(const Strings& words) {
  return words.size() > 6 && words[0] == "#" && words[1] == "size" && words[2] == "count" &&
         std::find(words.begin() + 4, words.end(), "algbw") != words.end() && words[3] != "algbw";
}

}  // namespace

MaybeResults read_nccl_log(std::string_view text) {
  if (!contains(text, "# nThread ") && !contains(text, " algbw ")) return std::nullopt;
  Collector all;
  std::optional<NcclTable> table;
  std::string program;
  std::string device;
  int runs = 0;
  bool is_running = false;
  for (LogLines lines(text); const LogLine* line = lines.next();) {
    const Strings& words = line->words;
    if (line->text.starts_with("# Collective test starting:")) program = words.back();
    if (line->text.starts_with("# nThread ") && std::exchange(is_running, true)) break;
    if (words.size() > 8 && words[1] == "Rank" && contains(line->text, "] "))
      device = line->text.substr(line->text.rfind("] ") + 2);
    if (is_nccl_header(words)) {
      if (table) break;
      is_running = true;
      // Where the programs do not name themselves, only their order tells them apart.
      table.emplace(
          words, ++runs > 1 && program.empty() ? fmt::format("run {}:", runs) : std::exchange(program, {}));
    } else if (table && table->is_row(words)) {
      table->add_row(all, *line);
    } else if (table && line->text.starts_with("# Out of bounds values") && words.back() == "FAILED") {
      table->fail(all, "some values were wrong");
    } else if (table && line->text.starts_with("# Avg bus bandwidth")) {
      table.reset();
      is_running = false;
    }
  }
  if (is_running) throw cut_short("a run of nccl-tests has no line '# Avg bus bandwidth'");
  if (runs == 0) return std::nullopt;
  return all.finish(device);
}

}  // namespace bridge::results
