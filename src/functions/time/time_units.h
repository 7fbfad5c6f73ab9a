#pragma once

#include <cstdint>
#include <string_view>

#include "core/calendar.h"

namespace millrace {

inline constexpr int64_t kNanosPerMilli = 1'000'000;
inline constexpr int64_t kNanosPerDay = kSecondsPerDay * kNanosPerSecond;

// One of a number of nanoseconds, days or months. Its periods begin at `origin`, in days or months.
struct TimeUnit {
  std::string_view name;
  int64_t nanos = 0;
  int64_t days = 0;
  int64_t months = 0;
  int64_t origin = 0;

  int64_t length_in_nanos() const { return nanos + (days * kNanosPerDay); }
};

// Null for a part of a date that is no length of time, such as DOW.
const TimeUnit* find_time_unit(std::string_view name);

int64_t months_since_year_zero(CivilDate date);
// The day of a month, or its last one. A month far outside the calendar gives a day that is also outside.
int64_t day_of(int64_t months, int32_t day);
int64_t add_months(int64_t days, int64_t months);
Timestamp add_months(Timestamp time, int64_t months);

}  // namespace millrace
