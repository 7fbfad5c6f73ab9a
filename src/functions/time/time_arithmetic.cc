#include <algorithm>
#include <cmath>
#include <utility>

#include "functions/builtins.h"
#include "functions/ranges.h"
#include "functions/time/time_units.h"
#include "functions/type_rules.h"

namespace millrace {
namespace {

constexpr int64_t kMillisPerDay = kSecondsPerDay * 1000;

Kernel shift_by_months(const Type& type, int64_t sign) {
  if (type.id() == TypeId::kDate) {
    return vectorize([sign](int64_t days, int64_t months) { return check_calendar(add_months(days, sign * months)); });
  }
  if (type.id() == TypeId::kTime) {
    return vectorize([](int64_t nanos, int64_t /*months*/) { return nanos; });
  }
  return vectorize(
      [sign](Timestamp value, int64_t months) { return check_calendar(add_months(value, sign * months)); });
}

Kernel shift_by_millis(const Type& type, int64_t sign) {
  if (type.id() == TypeId::kDate) {
    return vectorize(
        [sign](int64_t days, int64_t millis) { return check_calendar(days + (sign * (millis / kMillisPerDay))); });
  }
  if (type.id() == TypeId::kTime) {
    return vectorize([sign](int64_t nanos, int64_t millis) {
      return floor_mod(nanos + (sign * (millis % kMillisPerDay) * kNanosPerMilli), kNanosPerDay);
    });
  }
  return vectorize([sign](Timestamp value, int64_t millis) {
    const int64_t nanos = value.nanos + (sign * (millis % 1000) * kNanosPerMilli);
    return check_calendar(
        Timestamp{.seconds = value.seconds + (sign * (millis / 1000)) + floor_div(nanos, kNanosPerSecond),
                  .nanos = floor_mod(nanos, kNanosPerSecond)});
  });
}

Expression bind_sum(Binding& binding, int64_t sign) {
  if (binding.type(1).id() == TypeId::kNull) {
    binding.convert(1, is_interval(binding.type(0)) ? binding.type(0) : Type(TypeId::kIntervalDayTime));
  }
  const Type type = binding.type(0);
  const Type interval = binding.type(1);
  if (is_datetime(type) && is_interval(interval)) {
    const bool by_months = interval.id() == TypeId::kIntervalYearMonth;
    return binding.strict_call(type, by_months ? shift_by_months(type, sign) : shift_by_millis(type, sign));
  }
  if (!is_interval(type) || type.id() != interval.id()) {
    binding.reject();
  }
  return binding.strict_call(type, vectorize([sign, range = IntegerRange(type, {})](int64_t a, int64_t b) {
                               return range.check_wide(a + (Int128{sign} * b));
                             }));
}

Expression bind_scaling(Binding& binding, bool divides) {
  binding.expect_at(1, Family::kNumeric);
  const Type type = binding.type(0);
  if (!is_interval(type)) {
    binding.reject();
  }
  const IntegerRange range(type, {});
  if (!divides && binding.type(1).is_integer()) {
    return binding.strict_call(type, vectorize([range](int64_t interval, int64_t factor) {
                                 return range.check_wide(Int128{interval} * factor);
                               }));
  }
  binding.convert(1, Type(TypeId::kDouble));
  return binding.strict_call(type, vectorize([range, divides](int64_t interval, double factor) -> Result<int64_t> {
                               const auto amount = static_cast<double>(interval);
                               const double scaled =
                                   divides ? std::trunc(amount / factor) : std::round(amount * factor);
                               return std::abs(scaled) < 0x1p63 ? range.check(static_cast<int64_t>(scaled)) : kOverflow;
                             }));
}

struct Rounding {
  TimeUnit unit;
  bool up = false;

  // For the units below a day. The result may be a whole day.
  int64_t of_time(int64_t nanos) const {
    const int64_t excess = nanos % unit.nanos;
    return nanos - excess + (up && excess != 0 ? unit.nanos : 0);
  }

  // For the others. `past_midnight` tells that the value lies after the start of its day.
  int64_t of_day(int64_t day, bool past_midnight) const {
    int64_t first = 0;
    int64_t next = 0;
    if (unit.months == 0) {
      first = day - floor_mod(day - unit.origin, unit.days);
      next = first + unit.days;
    } else {
      int64_t month = months_since_year_zero(to_civil(day));
      month -= floor_mod(month - unit.origin, unit.months);
      first = day_of(month, 1);
      next = up ? day_of(month + unit.months, 1) : 0;
    }
    return up && (past_midnight || first != day) ? next : first;
  }

  Timestamp of_timestamp(Timestamp value, const TimeZone& zone) const {
    const int64_t wall = zone.to_wall(value.seconds);
    const int64_t second_of_day = floor_mod(wall, kSecondsPerDay);
    const int64_t nanos = (second_of_day * kNanosPerSecond) + value.nanos;
    if (unit.nanos == 0) {
      return {.seconds = zone.to_instant(of_day(floor_div(wall, kSecondsPerDay), nanos != 0) * kSecondsPerDay)};
    }
    // Moving the instant itself keeps the two passes through a repeated hour apart.
    const int64_t rounded = of_time(nanos);
    return {.seconds = value.seconds - second_of_day + (rounded / kNanosPerSecond), .nanos = rounded % kNanosPerSecond};
  }
};

}  // namespace

Expression bind_time_arithmetic(Binding& binding) {
  // The time comes before the interval, and the interval before the number.
  const bool swapped = binding.name == "+" ? !is_datetime(binding.type(0)) : !is_interval(binding.type(0));
  if (swapped && (binding.name == "+" || binding.name == "*")) {
    std::swap(binding.arguments[0], binding.arguments[1]);
  }
  if (binding.name == "+" || binding.name == "-") {
    return bind_sum(binding, binding.name == "+" ? 1 : -1);
  }
  if (binding.name != "*" && binding.name != "/") {
    binding.reject();
  }
  return bind_scaling(binding, binding.name == "/");
}

Expression bind_time_rounding(Binding& binding) {
  binding.expect({Family::kAny, Family::kKeyword});
  const Type type = binding.type(0);
  const TimeUnit* unit = find_time_unit(binding.keyword_at(1));
  if (unit == nullptr || !is_datetime(type) || (type.id() == TypeId::kTime && unit->nanos == 0)) {
    binding.reject();
  }
  const Rounding rounding{.unit = *unit, .up = binding.name != "FLOOR"};
  if (type.id() == TypeId::kTime) {
    return binding.strict_call(type,
                               vectorize([rounding](int64_t nanos) { return rounding.of_time(nanos) % kNanosPerDay; }));
  }
  if (type.id() == TypeId::kDate) {
    return binding.strict_call(type, vectorize([rounding](int64_t day) {
                                 return check_calendar(rounding.unit.nanos == 0 ? rounding.of_day(day, false) : day);
                               }));
  }
  const TimeZone zone = type.id() == TypeId::kTimestampLtz ? binding.context.zone : TimeZone();
  return binding.strict_call(type, vectorize([rounding, zone](Timestamp value) {
                               return check_calendar(rounding.of_timestamp(value, zone));
                             }));
}

}  // namespace millrace
