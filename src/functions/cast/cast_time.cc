#include <algorithm>

#include "functions/cast/cast.h"
#include "functions/ranges.h"
#include "functions/type_rules.h"

namespace millrace {
namespace {

Failure failure_of(Parsed parsed) {
  return parsed == Parsed::kOutOfRange ? Failure{"cannot cast $2 to $1: there is no such day or time"} : kMalformedCast;
}

// The zone in which a type's values are wall clocks.
TimeZone zone_of(const Type& type, const FunctionContext& context) {
  return type.id() == TypeId::kTimestampLtz ? context.zone : TimeZone();
}

Kernel to_date(const Type& from, const FunctionContext& context) {
  if (from.is_timestamp()) {
    return vectorize([zone = zone_of(from, context)](Timestamp value) {
      return check_calendar(floor_div(zone.to_wall(value.seconds), kSecondsPerDay));
    });
  }
  if (from.is_text()) {
    return vectorize([](std::string_view text) -> Result<int64_t> {
      int32_t days = 0;
      text = trim(text);
      const Parsed parsed = parse_date(text.substr(0, text.find(' ')), TimeSyntax::kLenient, days);
      return parsed == Parsed::kOk ? Result<int64_t>(days) : failure_of(parsed);
    });
  }
  return nullptr;
}

Kernel to_time(const Type& from, int precision, const FunctionContext& context) {
  const auto cut = [precision](int64_t nanos) {
    const int64_t fraction = nanos % kNanosPerSecond;
    return nanos - fraction + truncate_nanos(fraction, precision);
  };
  if (from.id() == TypeId::kTime) {
    return vectorize(cut);
  }
  if (from.is_timestamp()) {
    return vectorize([cut, zone = zone_of(from, context)](Timestamp value) {
      return cut((floor_mod(zone.to_wall(value.seconds), kSecondsPerDay) * kNanosPerSecond) + value.nanos);
    });
  }
  if (from.is_text()) {
    return vectorize([cut](std::string_view text) -> Result<int64_t> {
      int64_t nanos = 0;
      const Parsed parsed = parse_time(trim(text), TimeSyntax::kLenient, nanos);
      return parsed == Parsed::kOk ? Result<int64_t>(cut(nanos)) : failure_of(parsed);
    });
  }
  return nullptr;
}

Kernel to_timestamp(const Type& from, const Type& to, const FunctionContext& context) {
  const int precision = to.precision();
  const auto from_wall = [precision, zone = zone_of(to, context)](int64_t seconds, int64_t nanos) {
    return check_calendar(Timestamp{.seconds = zone.to_instant(seconds), .nanos = truncate_nanos(nanos, precision)});
  };
  if (from.id() == to.id()) {
    return vectorize([precision](Timestamp value) {
      return Timestamp{.seconds = value.seconds, .nanos = truncate_nanos(value.nanos, precision)};
    });
  }
  if (from.is_timestamp()) {
    return vectorize([from_wall, zone = zone_of(from, context)](Timestamp value) {
      return from_wall(zone.to_wall(value.seconds), value.nanos);
    });
  }
  if (from.id() == TypeId::kDate) {
    return vectorize([from_wall](int64_t days) { return from_wall(days * kSecondsPerDay, 0); });
  }
  if (from.id() == TypeId::kTime) {
    return vectorize(
        [from_wall](int64_t nanos) { return from_wall(nanos / kNanosPerSecond, nanos % kNanosPerSecond); });
  }
  if (from.is_text()) {
    return vectorize([from_wall](std::string_view text) -> Result<Timestamp> {
      Timestamp wall;
      const Parsed parsed = parse_whole_timestamp(text, wall);
      return parsed == Parsed::kOk ? from_wall(wall.seconds, wall.nanos) : failure_of(parsed);
    });
  }
  return nullptr;
}

}  // namespace

Parsed parse_whole_timestamp(std::string_view text, Timestamp& wall) {
  if (parse_timestamp(text, TimeSyntax::kSql, wall) == Parsed::kOk) [[likely]] {
    return Parsed::kOk;
  }
  const bool whole = text.find('-') == 4 && std::ranges::count(text, '-') == 2 &&
                     (!text.contains(' ') || std::ranges::count(text, ':') == 2);
  return whole ? parse_timestamp(text, TimeSyntax::kLenient, wall) : Parsed::kMalformed;
}

Kernel cast_to_time(const Type& from, const Type& to, const CastRules& rules) {
  if (to.is_timestamp()) {
    return to_timestamp(from, to, rules.context);
  }
  if (to.id() == TypeId::kDate) {
    return to_date(from, rules.context);
  }
  if (to.id() == TypeId::kTime) {
    return to_time(from, to.precision(), rules.context);
  }
  // An integer counts months or milliseconds.
  if (from.id() == to.id() || from.is_integer()) {
    return vectorize([range = IntegerRange(to, {}, kCastOutOfRange)](int64_t value) { return range.check(value); });
  }
  return nullptr;
}

}  // namespace millrace
