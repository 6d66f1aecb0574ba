#include "bridge/results/readers/log_lines.hpp"

#include "bridge/results/readers/readers.hpp"

namespace bridge::results {
namespace {

std::string without_colours(std::string_view text) {
  std::string plain;
  for (std::size_t start = 0; (start = text.find("\033[")) != std::string_view::npos;) {
    plain += text.substr(0, start);
    text.remove_prefix(std::min(text.find_first_not_of("0123456789;", start + 2), text.size() - 1) + 1);
  }
  return plain.append(text);
}

}  // namespace

const LogLine* LogLines::next() {
  constexpr std::size_t most_words = 1000;
  for (line_.words.clear(); line_.words.empty();) {
    if (rest_.empty()) return nullptr;
    const std::size_t end = std::min(rest_.find_first_of("\r\n"), rest_.size());
    ++line_.number;
    line_.is_open = end == rest_.size();
    line_.text = trim(without_colours(rest_.substr(0, end)));
    rest_.remove_prefix(std::min(end + 1, rest_.size()));
    for (std::string_view text = line_.text; !text.empty() && line_.words.size() < most_words;) {
      const std::string& word = line_.words.emplace_back(text.substr(0, text.find_first_of(" \t")));
      text = trim(text.substr(word.size()));
    }
  }
  return &line_;
}

std::size_t decimals_of(std::string_view number) {
  const std::size_t mark = number.find_last_of(".,");
  return mark == std::string_view::npos ? 0 : number.size() - mark - 1;
}

MaybeResults read_log(std::string_view text) {
  for (const auto read : {read_nccl_log, read_osu_log, read_llama_table, read_go_log, read_criterion_log}) {
    if (auto file = read(text)) return file;
  }
  return std::nullopt;
}

}  // namespace bridge::results
