#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bridge {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;
using Seconds = std::chrono::seconds;
/// Seconds since 1970; 0 stands for "not known".
using UnixTime = std::int64_t;

/// "90s", "10m", "2h", "7d", "1h30m".
Seconds parse_duration(std::string_view text);
/// The duration in a variable, else `fallback`.
Seconds duration_from_env(const std::string& name, Seconds fallback);
/// "45s", "3m20s", "2d4h": the two largest units.
std::string format_duration(Seconds duration);
/// The duration between two times; empty if either is not known.
std::string format_span(UnixTime from, UnixTime to);
UnixTime unix_now();
/// "2026-01-31T12:00:00Z".
std::string format_utc(UnixTime time);

/// A moment as people give it: "2026-01-31", "2026-01-31T12:00", the same with "Z" for UTC, or a duration
/// before now.
class Date {
public:
  static Date parse(std::string_view text);
  /// Where it has no zone, in this machine's.
  UnixTime here() const;
  /// For GNU's `date -d`, which then applies its own machine's zone and clock.
  std::string for_date_command() const;

private:
  /// As if it were UTC.
  UnixTime time_ = 0;
  bool is_utc_ = false;
  std::optional<Seconds> ago_;
};

}  // namespace bridge
