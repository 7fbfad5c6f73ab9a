#include "functions/time/time_units.h"

#include <algorithm>

namespace millrace {
namespace {

constexpr int64_t kFirstSunday = 3;
constexpr TimeUnit kUnits[] = {
    {.name = "NANOSECOND", .nanos = 1},
    {.name = "MICROSECOND", .nanos = 1000},
    {.name = "MILLISECOND", .nanos = kNanosPerMilli},
    {.name = "SECOND", .nanos = kNanosPerSecond},
    {.name = "MINUTE", .nanos = 60 * kNanosPerSecond},
    {.name = "HOUR", .nanos = 3600 * kNanosPerSecond},
    {.name = "DAY", .days = 1},
    {.name = "WEEK", .days = 7, .origin = kFirstSunday},
    {.name = "MONTH", .months = 1},
    {.name = "QUARTER", .months = 3},
    {.name = "YEAR", .months = 12},
    {.name = "DECADE", .months = 120},
    {.name = "CENTURY", .months = 1200, .origin = 12},
    {.name = "MILLENNIUM", .months = 12'000, .origin = 12},
};

}  // namespace

const TimeUnit* find_time_unit(std::string_view name) {
  const TimeUnit* unit = std::ranges::find(kUnits, name, &TimeUnit::name);
  return unit == std::end(kUnits) ? nullptr : unit;
}

int64_t months_since_year_zero(CivilDate date) { return (int64_t{date.year} * 12) + date.month - 1; }

int64_t day_of(int64_t months, int32_t day) {
  const auto year = static_cast<int32_t>(std::clamp<int64_t>(floor_div(months, 12), -2000, 12'000));
  const auto month = static_cast<int32_t>(floor_mod(months, 12) + 1);
  return to_days({.year = year, .month = month, .day = std::min(day, days_in_month(year, month))});
}

int64_t add_months(int64_t days, int64_t months) {
  const CivilDate date = to_civil(days);
  return day_of(months_since_year_zero(date) + months, date.day);
}

Timestamp add_months(Timestamp time, int64_t months) {
  const int64_t days = floor_div(time.seconds, kSecondsPerDay);
  time.seconds += (add_months(days, months) - days) * kSecondsPerDay;
  return time;
}

}  // namespace millrace
