#include "bridge/job/more_memory.hpp"

#include <charconv>
#include <cmath>

#include "schedulers/slurm/values.hpp"
#include "support/error.hpp"

namespace bridge {
namespace {

constexpr int most_growths_without_limit = 3;

/// The option that asks for memory, and its mebibytes.
std::optional<std::pair<std::string, std::uint64_t>> memory_request(const slurm::Options& options) {
  for (const char* name : {"mem", "mem-per-cpu", "mem-per-gpu"}) {
    const auto value = options.get(name);
    if (value && *value != "0") return std::pair(name, slurm::MemorySize::parse(*value).mebibytes());
  }
  return std::nullopt;
}

}  // namespace

double MoreMemory::parse_factor(std::string_view text) {
  double factor = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), factor);
  if (problem == std::errc() && end == text.end() && factor >= 1.1 && factor <= 16) return factor;
  throw Error("'" + std::string(text) + "' is no factor for more memory",
              "give a number from 1.1 to 16, such as 2");
}

void MoreMemory::check(const slurm::Options& options) const {
  if (factor == 0 && limit_mebibytes > 0)
    throw Error("retry-memory-limit has no effect without retry-memory", "give a factor too, such as 2");
  if (factor != 0 && !memory_request(options))
    throw Error("retry-memory has no request to start from",
                "give --mem, --mem-per-cpu or --mem-per-gpu, other than 0");
}

std::optional<slurm::Options> MoreMemory::grown(slurm::Options options, int times) const {
  if (times == 0) return options;
  const auto request = memory_request(options);
  if (factor == 0 || !request || (limit_mebibytes == 0 && times > most_growths_without_limit))
    return std::nullopt;
  std::uint64_t mebibytes = request->second;
  for (int time = 0; time < times; ++time) {
    if (limit_mebibytes > 0 && mebibytes >= limit_mebibytes) return std::nullopt;
    mebibytes = static_cast<std::uint64_t>(std::ceil(static_cast<double>(mebibytes) * factor));
  }
  options.set(request->first,
              std::to_string(limit_mebibytes > 0 ? std::min(mebibytes, limit_mebibytes) : mebibytes));
  return options;
}

}  // namespace bridge
