#include "schedulers/slurm/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "support/error.hpp"

namespace bridge::slurm {
namespace {

constexpr std::size_t most_hosts = 100'000;
constexpr std::size_t most_array_tasks = 10'000;

/// Digits alone, and few enough for any product to fit.
std::optional<std::int64_t> parse_count(std::string_view text) {
  if (text.size() > 9 || text.starts_with('-')) return std::nullopt;
  return parse_integer(text);
}

std::optional<std::uint64_t> parse_gres_count(std::string_view text) {
  const auto power =
      text.empty() ? std::string_view::npos : std::string_view("kmgt").find(to_lower(text).back());
  if (power == std::string_view::npos) return parse_count(text);
  const auto count = parse_count(text.substr(0, text.size() - 1));
  if (!count) return std::nullopt;
  return static_cast<std::uint64_t>(*count) << (10 * (power + 1));
}

void expand_host(const std::string& pattern, Strings& hosts) {
  const auto refuse = [&](const std::string& why) {
    return Error("'" + pattern + "' " + why, "write node names as in gpu01,gpu[05-06]");
  };
  const auto open = pattern.find('[');
  const auto close = pattern.find(']');
  if (open == std::string::npos && close == std::string::npos) {
    if (hosts.size() == most_hosts) throw refuse(fmt::format("is past the limit of {} nodes", most_hosts));
    return hosts.push_back(pattern);
  }
  if (close == std::string::npos || open > close || pattern.size() > 65536)
    throw refuse("has unmatched brackets");
  for (const auto& range : split(pattern.substr(open + 1, close - open - 1), ',')) {
    const auto [low, high] = split_once(range, '-');
    const auto first = parse_count(low);
    const auto last = contains(range, "-") ? parse_count(high) : first;
    if (!first || !last || *first > *last) throw refuse("has a bad range");
    for (auto number = *first; number <= *last; ++number) {
      expand_host(
          fmt::format("{}{:0{}}{}", pattern.substr(0, open), number, low.size(), pattern.substr(close + 1)),
          hosts);
    }
  }
}

}  // namespace

Strings split_outside_brackets(std::string_view text) {
  Strings items(1);
  int depth = 0;
  for (const char letter : text) {
    depth +=
        static_cast<int>(letter == '[' || letter == '(') - static_cast<int>(letter == ']' || letter == ')');
    if (depth == 0 && (letter == ',' || letter == ' ')) {
      items.emplace_back();
    } else {
      items.back() += letter;
    }
  }
  std::erase(items, "");
  return items;
}

MemorySize MemorySize::parse(std::string_view text) {
  const std::string lower = to_lower(trim(text).substr(trim(text).starts_with('+') ? 1 : 0));
  const auto digits = std::min(lower.find_first_not_of("0123456789."), lower.size());
  const auto [whole, fraction] = split_once(lower.substr(0, digits), '.');
  const auto scaled = parse_count(whole + fraction);
  const std::string_view unit = trim(std::string_view(lower).substr(digits));
  const auto power = unit.empty() ? 1 : std::string_view("kmgt").find(unit[0]);
  if (!scaled || power == std::string_view::npos ||
      (unit.size() > 1 && unit.substr(1) != "b" && unit.substr(1) != "ib")) {
    throw Error("'" + std::string(text) + "' is not an amount of memory", "write it as in 512M, 1.5G or 16G");
  }
  const std::uint64_t kibibytes_scaled = static_cast<std::uint64_t>(*scaled) << (10 * power);
  const auto divisor = 1024 * static_cast<std::uint64_t>(std::llround(std::pow(10, fraction.size())));
  return MemorySize((kibibytes_scaled + divisor - 1) / divisor);
}

std::string MemorySize::to_sbatch() const {
  if (mebibytes_ == 0) return "0";
  return mebibytes_ % 1024 == 0 ? fmt::format("{}G", mebibytes_ / 1024) : fmt::format("{}M", mebibytes_);
}

TimeLimit TimeLimit::parse(std::string_view text) {
  if (contains_item({"unlimited", "infinite", "-1"}, to_lower(text))) return TimeLimit(std::nullopt);
  const bool has_days = contains(text, "-");
  Strings fields = split(has_days ? split_once(text, '-').second : text, ':');
  if (has_days && fields == Strings{""}) fields.clear();
  if (!has_days && fields.size() < 3) fields.insert(fields.begin(), "0");
  fields.insert(fields.begin(), has_days ? split_once(text, '-').first : "0");
  if (fields.size() > 4 ||
      !std::ranges::all_of(fields, [](auto& field) { return parse_count(field).has_value(); })) {
    throw Error("'" + std::string(text) + "' is not a time limit",
                "write MINUTES, MINUTES:SECONDS, HOURS:MINUTES:SECONDS, DAYS-HOURS or UNLIMITED");
  }
  fields.resize(4, "0");
  const auto field = [&](std::size_t index) { return *parse_count(fields[index]); };
  const std::int64_t seconds = ((field(0) * 24 + field(1)) * 60 + field(2)) * 60 + field(3);
  return TimeLimit(seconds == 0 ? std::nullopt : std::optional(seconds));
}

std::string TimeLimit::to_sbatch() const {
  if (!seconds_) return "UNLIMITED";
  const std::int64_t days = *seconds_ / 86400;
  return fmt::format("{}{:02}:{:02}:{:02}", days > 0 ? fmt::format("{}-", days) : "", *seconds_ / 3600 % 24,
                     *seconds_ / 60 % 60, *seconds_ % 60);
}

std::vector<Gres> parse_gres(std::string_view text) {
  std::vector<Gres> resources;
  if (contains_item({"(null)", "n/a", "none"}, to_lower(text))) return resources;
  for (std::string item : split_outside_brackets(text)) {
    if (item.starts_with("gres/") || item.starts_with("gres:")) item.erase(0, 5);
    item = replace_all(item, ":(null)", "");
    Strings fields = split(replace_all(item.substr(0, item.find('(')), "=", ":"), ':');
    std::erase(fields, "no_consume");
    Gres gres;
    if (const auto count = fields.size() > 1 ? parse_gres_count(fields.back()) : std::nullopt) {
      gres.count = *count;
      fields.pop_back();
    }
    if (fields.empty() || fields.size() > 2 || contains_item(fields, "")) {
      throw Error("'" + item + "' is not a generic resource", "write NAME[:TYPE][:COUNT], as in gpu:a100:1");
    }
    gres.name = fields[0];
    if (fields.size() == 2) gres.type = fields[1];
    resources.push_back(gres);
  }
  return resources;
}

Strings expand_hostlist(std::string_view text) {
  Strings hosts;
  for (const auto& pattern : split_outside_brackets(text)) expand_host(pattern, hosts);
  std::set<std::string> seen;
  std::erase_if(hosts, [&](const std::string& host) { return !seen.insert(host).second; });
  return hosts;
}

ArraySpec ArraySpec::parse(std::string_view text) {
  const auto refuse = [&] {
    return Error("'" + std::string(text) + "' is not an array", "write it as in 0-9, 1,3,5 or 0-20:4%2");
  };
  const auto number = [&](std::string_view digits, std::int64_t least) {
    digits = trim(digits);
    const auto value = parse_count(digits.substr(digits.starts_with('+') ? 1 : 0));
    if (!value || *value < least) throw refuse();
    return static_cast<int>(*value);
  };
  std::string plain(text);
  std::erase_if(plain, [](char letter) { return letter == '[' || letter == ']'; });
  std::set<int> tasks;
  std::optional<int> first_stride;
  // Slurm passes over an empty item, and takes the first throttle from wherever it stands.
  for (const auto& item : split(plain, ',')) {
    if (item.empty()) continue;
    const std::string stepped = split_once(item, '%').first;
    const auto [range, step] = split_once(stepped, ':');
    const auto [low, high] = split_once(range, '-');
    if (contains(stepped, ":") && !contains(range, "-")) throw refuse();
    const int first = number(low, 0);
    const int last = contains(range, "-") ? number(high, first) : first;
    const int stride = contains(stepped, ":") ? number(step, 1) : 1;
    if (!first_stride && contains(stepped, ":")) first_stride = stride;
    for (int task = first; task <= last; task += stride) {
      tasks.insert(task);
      if (tasks.size() > most_array_tasks) {
        throw Error(fmt::format("the array has more than {} tasks", most_array_tasks),
                    "split it into several runs");
      }
    }
  }
  if (tasks.empty()) throw refuse();
  const std::string throttle = split_once(split_once(plain, '%').second, ',').first;
  return {{tasks.begin(), tasks.end()}, throttle.empty() ? 0 : number(throttle, 0), first_stride.value_or(1)};
}

std::string ArraySpec::to_sbatch() const {
  Strings ranges;
  for (std::size_t first = 0, last = 0; first < tasks.size(); first = ++last) {
    while (last + 1 < tasks.size() && tasks[last + 1] == tasks[last] + step) ++last;
    if (step > 1 && (first < last || ranges.empty()))
      ranges.push_back(fmt::format("{}-{}:{}", tasks[first], tasks[last], step));
    else
      ranges.push_back(first == last ? std::to_string(tasks[first])
                                     : fmt::format("{}-{}", tasks[first], tasks[last]));
  }
  return join(ranges, ",") + (throttle > 0 ? fmt::format("%{}", throttle) : "");
}

}  // namespace bridge::slurm
