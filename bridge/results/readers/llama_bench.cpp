#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "bridge/results/readers/log_lines.hpp"
#include "bridge/results/readers/numbers.hpp"
#include "bridge/results/readers/readers.hpp"
#include "bridge/results/readers/sheet.hpp"
#include "support/json.hpp"

namespace bridge::results {
namespace {

/// One test of the JSON or the CSV.
struct LlamaTest {
  std::map<std::string, std::string> fields;
  Samples samples;
  Summary summary;

  std::string field(const std::string& name) const { return fields.contains(name) ? fields.at(name) : ""; }
};

bool is_llama_setting(const std::string& field) {
  static const Strings others{"model_filename", "model_type",   "model_size", "model_n_params",
                              "n_prompt",       "n_gen",        "n_depth",    "test_time",
                              "build_commit",   "build_number", "cpu_info",   "gpu_info"};
  return !contains_item(others, field) && !field.ends_with("_ns") && !field.ends_with("_ts");
}

/// Like the tool's own table, a name has the model, the settings that differ between the tests, and the test.
ResultFile name_llama_tests(const std::vector<LlamaTest>& tests) {
  std::set<std::string> varied;
  for (const auto& test : tests) {
    for (const auto& [field, value] : test.fields) {
      if (is_llama_setting(field) && value != tests[0].field(field)) varied.insert(field);
    }
  }
  Collector all;
  for (const auto& test : tests) {
    const auto part = [&](const std::string& prefix, const std::string& field) {
      return parse_integer(test.field(field)) > 0 ? prefix + test.field(field) : "";
    };
    std::string name = test.field("model_type") + " ";
    for (const auto& field : varied) name += field + "=" + test.field(field) + " ";
    const std::string prompt = part("pp", "n_prompt");
    name += prompt + part(prompt.empty() ? "tg" : "+tg", "n_gen") + part(" @ d", "n_depth");
    all.add_summary(name, "tokens/s", test.summary).samples = test.samples;
  }
  return all.finish(tests[0].field(tests[0].field("gpu_info").empty() ? "cpu_info" : "gpu_info"));
}

Strings table_cells(const LogLine& line) {
  Strings cells = split(line.text.substr(1, line.text.size() - 2), '|');
  for (auto& cell : cells) cell = std::string(trim(cell));
  return cells;
}

void add_llama_row(Collector& all, const Strings& titles, const LogLine& line) {
  const Strings cells = table_cells(line);
  if (cells.size() != titles.size() || !line.text.ends_with('|'))
    throw cut_short(fmt::format("line {} lacks some of its cells", line.number));
  std::string name = cells[0];
  for (std::size_t at = 1; at + 1 < titles.size(); ++at) {
    // Older releases write "pp 512".
    if (titles[at] == "test") name += " " + replace_all(replace_all(cells[at], "pp ", "pp"), "tg ", "tg");
    if (!contains_item({"size", "params", "backend", "test"}, titles[at]))
      name += " " + titles[at] + "=" + cells[at];
  }
  const std::string& figures = cells.back();
  all.add_summary(name, "tokens/s",
                  {parse_number(split_once(figures, ' ').first).value_or(NAN), std::nullopt,
                   parse_number(figures.substr(figures.rfind(' ') + 1))});
}

}  // namespace

MaybeResults read_llama_json(const Json& document) {
  // JSON Lines of one test are one object.
  if (document.contains("avg_ts")) return read_llama_json(Json::array({document}));
  if (!document.is_array() || document.empty() || !document[0].contains("avg_ts") ||
      !document[0].contains("n_prompt"))
    return std::nullopt;
  std::vector<LlamaTest> tests;
  for (const auto& item : document) {
    LlamaTest& test = tests.emplace_back();
    for (const auto& [field, value] : item.items()) {
      if (!value.is_structured())
        test.fields[field] = value.is_string() ? value.get<std::string>() : value.dump();
    }
    test.samples = item.value("samples_ts", Samples());
    test.summary.mean = item.at("avg_ts");
    test.summary.deviation = item.at("stddev_ts").get<double>();
  }
  return name_llama_tests(tests);
}

MaybeResults read_llama_sheet(const std::string& text) {
  auto sheet = Sheet::find(text, {"model_type", "n_prompt", "n_gen", "avg_ts", "stddev_ts"});
  if (!sheet) return std::nullopt;
  sheet->learn_decimal_mark({"avg_ts", "stddev_ts"});
  std::vector<LlamaTest> tests;
  sheet->for_each_row([&](const CsvRow& row, bool /*is_last*/) {
    LlamaTest& test = tests.emplace_back();
    for (const auto& column : sheet->columns()) test.fields[column] = sheet->cell(row, column);
    test.summary = {sheet->number(row, "avg_ts"), std::nullopt, sheet->number(row, "stddev_ts")};
  });
  return name_llama_tests(tests);
}

MaybeResults read_llama_table(std::string_view text) {
  if (!contains(text, " t/s |")) return std::nullopt;
  Collector all;
  Strings titles;
  for (LogLines lines(text); const LogLine* line = lines.next();) {
    if (line->words[0] != "|" || line->text.starts_with("| --")) continue;
    if (line->text.starts_with("| model ") && line->text.ends_with(" t/s |"))
      titles = table_cells(*line);
    else if (!titles.empty())
      add_llama_row(all, titles, *line);
  }
  if (titles.empty()) return std::nullopt;
  if (all.is_empty()) throw cut_short("its table has no rows");
  return all.finish();
}

}  // namespace bridge::results
