#pragma once

#include <array>
#include <compare>
#include <cstdint>

namespace millrace {

inline constexpr int64_t kSecondsPerDay = 86'400;
inline constexpr int64_t kNanosPerSecond = 1'000'000'000;
// Dates run from 0000-01-01 to 9999-12-31, in the proleptic Gregorian calendar.
inline constexpr int32_t kFirstDay = -719'528;
inline constexpr int32_t kLastDay = 2'932'896;

constexpr int64_t floor_div(int64_t a, int64_t b) { return (a / b) - (a % b < 0 ? 1 : 0); }
constexpr int64_t floor_mod(int64_t a, int64_t b) { return a - (floor_div(a, b) * b); }

// Ten thousand years of nanoseconds need more than 64 bits. There is no padding, so equal values have equal bytes.
struct Timestamp {
  int64_t seconds = 0;  // Since 1970-01-01 00:00:00.
  int64_t nanos = 0;    // 0 to 999,999,999, also before 1970.

  static constexpr Timestamp from_millis(int64_t millis) {
    return {.seconds = floor_div(millis, 1000), .nanos = floor_mod(millis, 1000) * 1'000'000};
  }
  static Timestamp now();

  constexpr bool in_range() const {
    return seconds >= kFirstDay * kSecondsPerDay && seconds < (kLastDay + 1) * kSecondsPerDay;
  }
  auto operator<=>(const Timestamp&) const = default;
};

// Since 1970, rounded down.
constexpr int64_t to_millis(Timestamp time) { return (time.seconds * 1000) + (time.nanos / 1'000'000); }

// Drops the digits of a second after the first `precision`.
constexpr int64_t truncate_nanos(int64_t nanos, int precision) {
  static constexpr std::array<uint32_t, 10> kUnits{1'000'000'000, 100'000'000, 10'000'000, 1'000'000, 100'000,
                                                   10'000,        1000,        100,        10,        1};
  return nanos - (nanos % kUnits[precision]);
}

struct CivilDate {
  int32_t year = 1970;
  int32_t month = 1;
  int32_t day = 1;
};

CivilDate to_civil(int64_t days);

// Requires a date that exists, after the year -32000. Inline, because decoders call it for every date.
constexpr int32_t to_days(CivilDate date) {
  // Years start in March, so that a leap day comes last, and are moved by whole cycles to keep them positive.
  constexpr int32_t kCycles = 80;
  constexpr int32_t kDaysPerCycle = 146'097;
  constexpr int32_t kDaysBefore1970 = 719'468;  // From 0000-03-01.
  static constexpr std::array<uint16_t, 13> kDaysSinceMarch{0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275};
  const auto year = static_cast<uint32_t>(date.year + (400 * kCycles) - (date.month <= 2 ? 1 : 0));
  const uint32_t days = (year * 365) + (year / 4) - (year / 100) + (year / 400) + kDaysSinceMarch[date.month];
  return static_cast<int32_t>(days) + date.day - 1 - (kCycles * kDaysPerCycle) - kDaysBefore1970;
}

// Requires a month from 1 to 12.
constexpr int32_t days_in_month(int32_t year, int32_t month) {
  static constexpr std::array<uint8_t, 13> kDays{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  return kDays[month] + (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 1 : 0);
}

}  // namespace millrace
