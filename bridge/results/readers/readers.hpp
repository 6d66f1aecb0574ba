#pragma once

#include <nlohmann/json_fwd.hpp>
#include <unordered_map>

#include "bridge/results/measurement.hpp"
#include "support/error.hpp"

namespace bridge::results {

ResultFile read_json_results(const std::string& text);
ResultFile read_csv_results(const std::string& text);
ResultFile read_catch2(const std::string& text);
ResultFile read_google_benchmark(const nlohmann::json& document);
ResultFile read_iree(const nlohmann::json& document);

// Each of these gives nothing for a file of another format, and throws for one of its own that is damaged.
using MaybeResults = std::optional<ResultFile>;
MaybeResults read_asv(const nlohmann::json& document);
MaybeResults read_bencher(const nlohmann::json& document);
MaybeResults read_criterion_messages(const nlohmann::json& document);
MaybeResults read_jmh(const nlohmann::json& document);
MaybeResults read_julia(const nlohmann::json& document);
MaybeResults read_llama_json(const nlohmann::json& document);
MaybeResults read_nvbench(const nlohmann::json& document);
MaybeResults read_pyperf(const nlohmann::json& document);

MaybeResults read_google_sheet(const std::string& text);
MaybeResults read_llama_sheet(const std::string& text);
MaybeResults read_triton_sheet(const std::string& text);

/// What a tool has printed, perhaps among other lines. It is one of those below.
MaybeResults read_log(std::string_view text);
MaybeResults read_criterion_log(std::string_view text);
MaybeResults read_go_log(std::string_view text);
MaybeResults read_llama_table(std::string_view text);
MaybeResults read_nccl_log(std::string_view text);
MaybeResults read_osu_log(std::string_view text);

UnknownFormat unknown_format();
/// `sign` says what shows it.
Error cut_short(const std::string& sign);

/// How deep the JSON or XML of a result may go.
inline constexpr int deepest_nesting = 100;
UnknownFormat nested_too_deeply();

/// Gathers measurements by name, in the order in which they first appear. Names go through `clean_name`.
class Collector {
public:
  /// The measurement of this name, which starts out in `unit`. The reference holds until the next call.
  Measurement& at(const std::string& name, const std::string& unit);
  /// A further sample, converted to the unit of the first. One that is not finite is a failure.
  void add_sample(const std::string& name, const std::string& unit, double value);
  /// The same for a figure beside the benchmark's own, as "NAME [LABEL]".
  Measurement& add_counter(const std::string& name, const std::string& label, const std::string& unit,
                           double value);
  /// A benchmark whose samples are not listed. A mean that is not finite is a failure.
  Measurement& add_summary(const std::string& name, const std::string& unit, const Summary& summary);
  bool is_empty() const { return measurements_.empty(); }
  /// `name`, numbered if it is taken: for formats where a repeated name is another benchmark.
  std::string unused_name(const std::string& name);
  ResultFile finish(std::string hardware = {});

private:
  std::vector<Measurement> measurements_;
  std::unordered_map<std::string, std::size_t> positions_;
  /// The last number that `unused_name` gave each name.
  std::unordered_map<std::string, int> last_numbers_;
  std::uint64_t name_bytes_ = 0;
};

}  // namespace bridge::results
