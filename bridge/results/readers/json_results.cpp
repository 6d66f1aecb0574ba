#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bridge/results/readers/numbers.hpp"
#include "bridge/results/readers/readers.hpp"
#include "bridge/results/readers/unicode.hpp"
#include "support/json.hpp"

namespace bridge::results {
namespace {

/// Google Benchmark and Python write NaN and Infinity, which JSON lacks; they become `stand_in`.
std::string make_strict(std::string_view text, std::string_view stand_in = "null") {
  constexpr std::size_t most_values = 10'000'000;
  std::string strict;
  std::size_t copied = 0;
  int depth = 0;
  std::size_t values = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    } else if (letter == '[' || letter == '{') {
      if (++depth > deepest_nesting) throw nested_too_deeply();
    } else if (letter == ',') {
      if (++values == most_values)
        throw Error("it is over the limit of " + std::to_string(most_values) + " values", "split the file");
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if (letter == 'N' || letter == 'I' || letter == '-') {
      for (const std::string_view word : {"NaN", "-NaN", "Infinity", "-Infinity"}) {
        if (!text.substr(at).starts_with(word)) continue;
        strict.append(text.substr(copied, at - copied)).append(stand_in);
        copied = at + word.size();
        at = copied - 1;
        break;
      }
    }
  }
  return strict.append(text.substr(copied));
}

std::optional<double> optional_number(const Json& object, const char* key) {
  const auto field = object.find(key);
  return field != object.end() && field->is_number() ? std::optional(field->get<double>()) : std::nullopt;
}

ResultFile read_futhark(const Json& document) {
  Collector all;
  for (const auto& [program, entry] : document.items()) {
    if (!entry.contains("datasets")) continue;
    for (const auto& [dataset, outcome] : entry["datasets"].items()) {
      const std::string name = program + " " + dataset;
      Measurement& measurement = all.at(name, "us");
      if (!outcome.contains("runtimes") || outcome["runtimes"].is_null()) {
        const Json& message = outcome.contains("stderr") ? outcome["stderr"] : outcome;
        measurement.failure = message.is_string() ? message.get<std::string>() : "it has no runtimes";
        continue;
      }
      measurement.samples = outcome.at("runtimes").get<Samples>();
      if (measurement.samples.empty()) measurement.failure = "it has no runtimes";
      if (!outcome.contains("bytes")) continue;
      for (const auto& [space, peak] : outcome["bytes"].items()) {
        Measurement& memory = all.at(name + " [" + space + " memory]", "B");
        memory.samples = {peak.get<double>()};
        memory.is_counter = true;
      }
    }
  }
  return all.finish();
}

ResultFile read_hyperfine(const Json& document) {
  Collector all;
  for (const auto& result : document.at("results")) {
    // People time the empty command, to see what the shell costs.
    const std::string command = result.at("command");
    Measurement& measurement = all.at(all.unused_name(trim(command).empty() ? "''" : command), "s");
    measurement.samples = result.value("times", Samples());
    measurement.summary = {result.at("mean"), optional_number(result, "median"),
                           optional_number(result, "stddev")};
    for (const auto& code : result.value("exit_codes", Json::array())) {
      if (code != 0) measurement.failure = code.is_null() ? "it was killed" : "it exited with " + code.dump();
    }
  }
  return all.finish();
}

ResultFile read_pytest(const Json& document) {
  Collector all;
  for (const auto& benchmark : document.at("benchmarks")) {
    Measurement& measurement = all.at(all.unused_name(benchmark.at("fullname")), "s");
    const Json& stats = benchmark.at("stats");
    measurement.samples = stats.value("data", Samples());
    measurement.summary = {stats.at("mean"), optional_number(stats, "median"), std::nullopt,
                           stats.at("rounds")};
    if (measurement.summary.count > 1) measurement.summary.deviation = optional_number(stats, "stddev");
  }
  const Json processor = document.at("machine_info").value("cpu", Json::object());
  return all.finish(processor.value("brand_raw", processor.value("brand", "")));
}

const Json* field_in_any_case(const Json& object, const std::string& key) {
  if (!object.is_object()) return nullptr;
  if (const auto exact = object.find(key); exact != object.end()) return &*exact;
  for (auto field = object.begin(); field != object.end(); ++field) {
    if (to_lower(clean_name(field.key())) == key) return &*field;
  }
  return nullptr;
}

ResultFile read_list(const Json& list) {
  Collector all;
  std::size_t position = 0;
  for (const auto& item : list) {
    const Json* name = field_in_any_case(item, "name");
    const Json* unit = field_in_any_case(item, "unit");
    const Json* value = field_in_any_case(item, "value");
    const auto fault = [&](const std::string& problem) {
      return Error("item " + std::to_string(position) + " " + problem,
                   R"(write each as {"name": "start-up", "unit": "ms", "value": 12.5})");
    };
    ++position;
    if (name == nullptr || !name->is_string() || clean_name(name->get<std::string>()).empty())
      throw fault("has no name");
    if (unit == nullptr || !unit->is_string()) throw fault("has no unit");
    if (value == nullptr) throw fault("has no value");
    const std::optional<double> number = value->is_number()   ? value->get<double>()
                                         : value->is_null()   ? NAN
                                         : value->is_string() ? parse_number(value->get<std::string>())
                                                              : std::nullopt;
    if (!number) throw fault("has a value that is not a number");
    all.add_sample(*name, *unit, *number);
    if (const auto better = item.find("better");
        better != item.end() && (*better == "higher" || *better == "lower"))
      all.at(*name, *unit).direction = {*better == "higher" ? Better::higher : Better::lower};
  }
  return all.finish();
}

/// Whether `list` is empty or some item has all of these keys. The keys at the top alone do not tell a
/// format: many tools call a list "results".
bool has_items_with(const Json& list, const Strings& keys) {
  const auto has_all = [&](const Json& item) {
    return std::ranges::all_of(
        keys, [&](const std::string& key) { return field_in_any_case(item, key) != nullptr; });
  };
  return list.is_array() && (list.empty() || std::any_of(list.begin(), list.end(), has_all));
}

bool is_futhark_program(const Json& entry) {
  if (!entry.contains("datasets") || !entry["datasets"].is_object()) return false;
  const Json& outcomes = entry["datasets"];
  return outcomes.empty() || std::any_of(outcomes.begin(), outcomes.end(), [](const Json& outcome) {
           return outcome.is_string() || outcome.contains("runtimes") || outcome.contains("stderr");
         });
}

ResultFile read_document(const Json& document) {
  if (has_items_with(document, {"name", "unit", "value"})) return read_list(document);
  for (const auto read : {read_nvbench, read_pyperf, read_jmh, read_julia, read_llama_json,
                          read_criterion_messages, read_bencher}) {
    if (auto file = read(document)) return std::move(*file);
  }
  if (has_items_with(document, {"name", "value"}))
    throw UnknownFormat("its items have no unit", "give each a name, a unit and a value");
  if (!document.is_object()) throw unknown_format();
  if (document.contains("benchmarks")) {
    const Json& rows = document["benchmarks"];
    if (document.contains("context") &&
        (has_items_with(rows, {"real_time"}) || has_items_with(rows, {"run_name"})))
      return read_google_benchmark(document);
    if (document.contains("machine_info") && has_items_with(rows, {"fullname", "stats"}))
      return read_pytest(document);
    if (document.contains("commit") && has_items_with(rows, {"benchmark_info"})) return read_iree(document);
  }
  if (document.contains("results") && has_items_with(document["results"], {"command", "mean"}))
    return read_hyperfine(document);
  if (std::any_of(document.begin(), document.end(), is_futhark_program)) return read_futhark(document);
  throw unknown_format();
}

/// Whether text that is not JSON is whole all the same: JSON Lines, or a log such as "[INFO] ...".
bool only_starts_like_json(std::string_view text) {
  text = trim(text);
  const std::string_view first_line = text.substr(0, text.find('\n'));
  if (Json::accept(first_line)) return Json::accept(text.substr(text.rfind('\n') + 1));
  return first_line.starts_with('[') && first_line.find(']') < first_line.find_first_of("{\"");
}

/// llama-bench and cargo-criterion can write an object on each line.
MaybeResults read_json_lines(const std::string& text) {
  Json lines = Json::array();
  for (const auto& line : split_lines(trim(text))) {
    if (lines.emplace_back(Json::parse(line, nullptr, false)).is_object()) continue;
    lines.erase(lines.size() - 1);
    if (trim(line).empty()) continue;
    if (!read_llama_json(lines) && !read_criterion_messages(lines)) return std::nullopt;
    throw cut_short(fmt::format("what follows its first {} lines is not JSON", lines.size()));
  }
  auto file = read_llama_json(lines);
  return file ? file : read_criterion_messages(lines);
}

ResultFile read_json_text(const std::string& text, const std::string& strict) {
  try {
    const Json document = Json::parse(strict);
    // For asv, null is a failure and NaN is not.
    if (document.contains("commit_hash")) {
      if (auto file = read_asv(Json::parse(make_strict(text, "false")))) return std::move(*file);
    }
    return read_document(document);
  } catch (const Json::parse_error&) {
    if (auto file = read_json_lines(strict)) return std::move(*file);
    throw;
  }
}

}  // namespace

ResultFile read_json_results(const std::string& text) {
  const auto cause = [](const Json::exception& error) {
    return split_once(error.what(), ' ').second.substr(0, 200);
  };
  const std::string strict = make_strict(text);
  try {
    return read_json_text(text, strict);
  } catch (const Json::parse_error& error) {
    if (auto file = read_log(text)) return std::move(*file);
    if (only_starts_like_json(strict)) throw unknown_format();
    throw Error("its JSON is truncated or damaged: " + cause(error),
                "check that the benchmark ran to its end");
  } catch (const Json::exception& error) {
    throw Error("it does not hold what its format should: " + cause(error), unknown_format().hint());
  }
}

}  // namespace bridge::results
