#include "support/time.hpp"

#include <array>
#include <ctime>

#include "support/environment.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace bridge {
namespace {

constexpr std::string_view duration_units = "dhms";
constexpr std::array<std::int64_t, 4> unit_seconds{86400, 3600, 60, 1};

}  // namespace

Seconds parse_duration(std::string_view text) {
  if (text == "0") return Seconds(0);
  std::int64_t total = 0;
  std::string_view rest = text;
  do {
    const auto digits = rest.find_first_not_of("0123456789");
    const auto unit = digits <= 9 ? duration_units.find(rest[digits]) : std::string_view::npos;
    if (digits == 0 || unit == std::string_view::npos) {
      throw Error("'" + printable(text) + "' is not a duration",
                  "write a number and a unit: 90s, 10m, 2h or 7d");
    }
    total += *parse_integer(rest.substr(0, digits)) * unit_seconds.at(unit);
    rest.remove_prefix(digits + 1);
  } while (!rest.empty());
  if (total > std::int64_t{3650} * 86400) {
    throw Error("'" + std::string(text) + "' is longer than ten years", "give a shorter duration");
  }
  return Seconds(total);
}

Seconds duration_from_env(const std::string& name, Seconds fallback) {
  const auto value = env_value(name);
  try {
    return value ? parse_duration(*value) : fallback;
  } catch (const Error& error) {
    throw Error(name + ": " + error.what(), error.hint());
  }
}

std::string format_duration(Seconds duration) {
  const std::int64_t total = std::max<std::int64_t>(duration.count(), 0);
  std::size_t unit = 0;
  while (unit < 3 && total < unit_seconds.at(unit)) ++unit;
  std::string text = std::to_string(total / unit_seconds.at(unit)) + duration_units[unit];
  const std::int64_t rest = unit < 3 ? total % unit_seconds.at(unit) / unit_seconds.at(unit + 1) : 0;
  if (rest > 0) text += std::to_string(rest) + duration_units[unit + 1];
  return text;
}

std::string format_span(UnixTime from, UnixTime to) {
  return from == 0 || to == 0 ? "" : format_duration(Seconds(to - from));
}

UnixTime unix_now() {
  return std::time(nullptr);
}

std::string format_utc(UnixTime time) {
  const auto seconds = static_cast<std::time_t>(time);
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  std::array<char, 40> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

Date Date::parse(std::string_view text) {
  Date date;
  if (text == "now") text = "0";
  if (text == "0" || (!text.empty() && contains(duration_units, text.substr(text.size() - 1)) &&
                      std::isdigit(text[0]) != 0)) {
    date.ago_ = parse_duration(text);
    return date;
  }
  date.is_utc_ = text.ends_with('Z');
  std::string full = replace_all(text.substr(0, text.size() - (date.is_utc_ ? 1 : 0)), " ", "T");
  if (full.size() == 10) full += "T00:00";
  if (full.size() == 16) full += ":00";
  std::tm parts{};
  if (::strptime(full.c_str(), "%Y-%m-%dT%H:%M:%S", &parts) != nullptr) date.time_ = ::timegm(&parts);
  // The 30th of February comes back as another day.
  if (date.time_ >= 0 && format_utc(date.time_) == full + "Z") return date;
  throw Error("'" + printable(text) + "' is not a date",
              "write a day that exists, as 2026-01-31 or 2026-01-31T12:00, or a time before now, as 7d");
}

UnixTime Date::here() const {
  if (ago_) return unix_now() - ago_->count();
  if (is_utc_) return time_;
  const auto seconds = static_cast<std::time_t>(time_);
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  parts.tm_isdst = -1;
  return std::mktime(&parts);
}

std::string Date::for_date_command() const {
  if (ago_) return std::to_string(ago_->count()) + " seconds ago";
  return is_utc_ ? "@" + std::to_string(time_) : replace_all(format_utc(time_).substr(0, 19), "T", " ");
}

}  // namespace bridge
