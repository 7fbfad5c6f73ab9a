// The parts of a time, and the distance between two.

#include <algorithm>
#include <utility>

#include "functions/builtins.h"
#include "functions/ranges.h"
#include "functions/time/date_pattern.h"
#include "functions/time/time_units.h"
#include "functions/type_rules.h"

namespace millrace {
namespace {

using enum Family;

// An ISO week belongs to the year of its Thursday.
int64_t thursday_of(int64_t day) { return day - weekday_of(day - 1) + 3; }
int64_t day_of_year(int64_t day) { return day - to_days({.year = to_civil(day).year}) + 1; }

struct Part {
  std::string_view name;
  int64_t (*of_day)(int64_t days) = nullptr;
  // Otherwise it counts units of so many nanoseconds, within a period of so many units.
  int64_t nanos = 0;
  int64_t period = 0;
};

constexpr Part kParts[] = {
    {"MILLENNIUM", [](int64_t day) -> int64_t { return (to_civil(day).year + 999) / 1000; }},
    {"CENTURY", [](int64_t day) -> int64_t { return (to_civil(day).year + 99) / 100; }},
    {"DECADE", [](int64_t day) -> int64_t { return to_civil(day).year / 10; }},
    {"YEAR", [](int64_t day) -> int64_t { return to_civil(day).year; }},
    {"ISOYEAR", [](int64_t day) -> int64_t { return to_civil(thursday_of(day)).year; }},
    {"QUARTER", [](int64_t day) -> int64_t { return (to_civil(day).month + 2) / 3; }},
    {"MONTH", [](int64_t day) -> int64_t { return to_civil(day).month; }},
    {"WEEK", [](int64_t day) { return (day_of_year(thursday_of(day)) + 6) / 7; }},
    {"DAY", [](int64_t day) -> int64_t { return to_civil(day).day; }},
    {"DOW", [](int64_t day) { return weekday_of(day) + 1; }},
    {"ISODOW", [](int64_t day) { return weekday_of(day - 1) + 1; }},
    {"DOY", day_of_year},
    {.name = "HOUR", .nanos = 3600 * kNanosPerSecond, .period = 24},
    {.name = "MINUTE", .nanos = 60 * kNanosPerSecond, .period = 60},
    {.name = "SECOND", .nanos = kNanosPerSecond, .period = 60},
    {.name = "MILLISECOND", .nanos = 1'000'000, .period = 1000},
    {.name = "MICROSECOND", .nanos = 1000, .period = 1'000'000},
    {.name = "NANOSECOND", .nanos = 1, .period = kNanosPerSecond},
};

Kernel interval_part(const Binding& binding, const Part& part) {
  const TimeUnit* unit = find_time_unit(part.name);
  const bool in_months = binding.type(1).id() == TypeId::kIntervalYearMonth;
  if (unit == nullptr || (unit->months != 0) != in_months) {
    binding.reject();
  }
  if (part.name == "QUARTER") {
    return vectorize([](Cell, int64_t months) { return (((months % 12) - 1) / 3) + 1; });
  }
  if (in_months) {
    return vectorize([each = unit->months](Cell, int64_t months) { return each == 1 ? months % 12 : months / each; });
  }
  return vectorize([each = unit->length_in_nanos(), period = part.period](Cell, int64_t millis) {
    const Int128 count = Int128{millis} * kNanosPerMilli / each;
    return static_cast<int64_t>(period == 0 ? count : count % period);
  });
}

Kernel time_part(Binding& binding, const Part& part) {
  const TypeId id = binding.type(1).id();
  if (id == TypeId::kTime) {
    if (part.of_day != nullptr) {
      binding.reject();
    }
    return vectorize([part](Cell, int64_t nanos) { return nanos / part.nanos % part.period; });
  }
  if (id == TypeId::kDate) {
    return vectorize([part](Cell, int64_t day) { return part.of_day != nullptr ? part.of_day(day) : 0; });
  }
  const TimeZone zone = id == TypeId::kTimestampLtz ? binding.context.zone : TimeZone();
  if (part.of_day != nullptr) {
    return vectorize([part, zone](Cell, Timestamp time) {
      return part.of_day(floor_div(zone.to_wall(time.seconds), kSecondsPerDay));
    });
  }
  return vectorize([part, zone](Cell, Timestamp time) {
    const int64_t second = floor_mod(zone.to_wall(time.seconds), kSecondsPerDay);
    return ((second * kNanosPerSecond) + time.nanos) / part.nanos % part.period;
  });
}

Expression bind_extract(Binding& binding) {
  binding.expect({kKeyword, kAny});
  if (binding.type(1).id() == TypeId::kNull) {
    binding.convert(1, Type::timestamp(3));
  }
  const Type type = binding.type(1);
  if (binding.keyword_at(0) == "EPOCH" && (type.is_timestamp() || type.id() == TypeId::kDate)) {
    binding.convert(1, type.is_timestamp() ? type : Type::timestamp(0));
    return binding.strict_call(Type::bigint(), vectorize([](Cell, Timestamp time) { return time.seconds; }));
  }
  const Part* part = std::ranges::find(kParts, binding.keyword_at(0), &Part::name);
  if (part == std::end(kParts) || !(is_datetime(type) || is_interval(type))) {
    binding.reject();
  }
  return binding.strict_call(Type::bigint(),
                             is_interval(type) ? interval_part(binding, *part) : time_part(binding, *part));
}

Expression bind_shorthand(Binding& binding) {
  binding.expect({kAny});
  std::string_view part = binding.name;
  if (part.starts_with("DAYOF")) {
    part = part == "DAYOFMONTH" ? "DAY" : (part == "DAYOFWEEK" ? "DOW" : "DOY");
  }
  binding.arguments.insert(binding.arguments.begin(), keyword(part));
  return bind_extract(binding);
}

const TimeUnit& unit_argument(const Binding& binding) {
  const TimeUnit* unit = find_time_unit(binding.keyword_at(0));
  if (unit == nullptr) {
    binding.reject();
  }
  return *unit;
}

Expression interval_of(const TimeUnit& unit) {
  Column value((unit.months != 0 ? Type(TypeId::kIntervalYearMonth) : Type(TypeId::kIntervalDayTime, 3)).not_null());
  if (unit.months != 0) {
    value.append(static_cast<int32_t>(unit.months));
  } else {
    value.append(unit.length_in_nanos() / kNanosPerMilli);
  }
  return literal(std::move(value));
}

Expression bind_timestamp_add(Binding& binding) {
  binding.expect({kKeyword, kInteger, kAny});
  const TimeUnit& unit = unit_argument(binding);
  const Type type = binding.type(2);
  if (!is_datetime(type) || (unit.nanos != 0 && unit.nanos < kNanosPerMilli)) {
    binding.reject();
  }
  if (type.id() == TypeId::kDate && unit.nanos != 0) {
    binding.convert(2, Type::timestamp(6));
  } else if (unit.nanos == kNanosPerMilli && type.precision() < 3) {
    binding.convert(2, Type(type.id(), 3));
  }
  return binding.resolve("+", std::move(binding.arguments[2]),
                         binding.resolve("*", interval_of(unit), std::move(binding.arguments[1])));
}

// The most months that can be added to the earlier time without passing the later.
int64_t months_between(Timestamp from, Timestamp to) {
  if (to < from) {
    return -months_between(to, from);
  }
  const auto month_of = [](Timestamp time) {
    return months_since_year_zero(to_civil(floor_div(time.seconds, kSecondsPerDay)));
  };
  const int64_t months = month_of(to) - month_of(from);
  return months - (add_months(from, months) > to ? 1 : 0);
}

Int128 units_between(Timestamp from, Timestamp to, const TimeUnit& unit) {
  if (unit.months != 0) {
    return months_between(from, to) / unit.months;
  }
  const Int128 nanos = (Int128{to.seconds - from.seconds} * kNanosPerSecond) + to.nanos - from.nanos;
  // Up to 292 years, the quicker division will do.
  const auto narrow = static_cast<int64_t>(nanos);
  return narrow == nanos ? narrow / unit.length_in_nanos() : nanos / unit.length_in_nanos();
}

// Makes timestamps of one kind of the two arguments from `first` on.
void align_times(Binding& binding, size_t first) {
  const bool instants =
      binding.type(first).id() == TypeId::kTimestampLtz || binding.type(first + 1).id() == TypeId::kTimestampLtz;
  const bool times_of_day = binding.type(first).id() == TypeId::kTime;
  for (const size_t index : {first, first + 1}) {
    const Type& type = binding.type(index);
    if ((!is_datetime(type) && type.id() != TypeId::kNull) || (type.id() == TypeId::kTime) != times_of_day) {
      binding.reject();
    }
    binding.convert(
        index, Type(instants ? TypeId::kTimestampLtz : TypeId::kTimestamp, type.is_timestamp() ? type.precision() : 9));
  }
}

Expression bind_timestamp_diff(Binding& binding) {
  binding.expect({kKeyword, kAny, kAny});
  align_times(binding, 1);
  const Type type = binding.keyword_at(0) == "NANOSECOND" ? Type::bigint() : Type::integer();
  const auto count = [unit = unit_argument(binding), range = IntegerRange(type, binding.context)](Cell, Timestamp from,
                                                                                                  Timestamp to) {
    return range.check_wide(units_between(from, to, unit));
  };
  return binding.strict_call(type, vectorize(count));
}

Expression bind_interval_between(Binding& binding) {
  binding.expect({kKeyword, kAny, kAny});
  align_times(binding, 1);
  const TimeUnit& unit = *find_time_unit(unit_argument(binding).months != 0 ? "MONTH" : "MILLISECOND");
  return binding.strict_call(interval_of(unit).type, vectorize([unit](Cell, Timestamp to, Timestamp from) {
                               return static_cast<int64_t>(units_between(from, to, unit));
                             }));
}

Expression bind_overlaps(Binding& binding) {
  binding.expect({kAny, kAny});
  std::vector<Expression> earliest;
  std::vector<Expression> latest;
  for (const size_t period : {0, 1}) {
    const Schema fields = binding.type(period).fields();
    if (binding.type(period).id() != TypeId::kRow || fields.size() != 2 || !is_datetime(fields[0].type)) {
      binding.reject();
    }
    const std::vector<Expression> rows = binding.copies(period, 6);
    const Expression start = make_field_access(rows[0], fields[0].name, binding.span);
    Expression end = make_field_access(rows[1], fields[1].name, binding.span);
    if (is_interval(end.type)) {
      end = binding.resolve("+", start, std::move(end));
    }
    earliest.push_back(binding.resolve("LEAST", start, end));
    latest.push_back(binding.resolve("GREATEST", start, end));
  }
  return binding.resolve("AND", binding.resolve("<=", earliest[0], latest[1]),
                         binding.resolve("<=", earliest[1], latest[0]));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "EXTRACT",
     .syntax = "EXTRACT(unit FROM time or interval)",
     .doc =
         "A part, from MILLENNIUM to NANOSECOND, or EPOCH, DOY, DOW (1 is Sunday), ISODOW or ISOYEAR. WEEK is ISO's.",
     .example = {"EXTRACT(DOY FROM DATE '2024-03-01')", "61"},
     .bind = bind_extract},
    {.names = "YEAR,QUARTER,MONTH,WEEK,DAYOFYEAR,DAYOFMONTH,DAYOFWEEK,HOUR,MINUTE,SECOND",
     .syntax = "YEAR(time), QUARTER, MONTH, WEEK, DAYOFYEAR, DAYOFMONTH, DAYOFWEEK, HOUR, MINUTE, SECOND",
     .doc = "Short forms of EXTRACT.",
     .example = {"HOUR(TIMESTAMP '2024-03-15 08:09:10')", "8"},
     .bind = bind_shorthand},
    {.names = "TIMESTAMPADD",
     .syntax = "TIMESTAMPADD(unit, count, time)",
     .doc = "Adds units from MILLISECOND up. A day that the month lacks becomes its last.",
     .example = {"TIMESTAMPADD(MONTH, 1, DATE '2024-01-31')", "2024-02-29"},
     .bind = bind_timestamp_add},
    {.names = "TIMESTAMPDIFF",
     .syntax = "TIMESTAMPDIFF(unit, from, to)",
     .doc = "Counts the whole units between two times, as an INT.",
     .example = {"TIMESTAMPDIFF(DAY, DATE '2024-02-01', DATE '2024-03-01')", "29"},
     .bind = bind_timestamp_diff},
    {.names = "INTERVAL BETWEEN",
     .syntax = "(to - from) unit [TO unit]",
     .doc = "The distance between two times, as an interval.",
     .example = {"(DATE '2024-03-02' - DATE '2024-03-01') DAY", "+1 00:00:00.000"},
     .bind = bind_interval_between},
    {.names = "OVERLAPS",
     .syntax = "(start, end or interval) OVERLAPS (start, end or interval)",
     .doc = "Whether two periods share a moment. Their ends count.",
     .example = {"(TIME '01:00:00', INTERVAL '1' HOUR) OVERLAPS (TIME '02:00:00', TIME '03:00:00')", "TRUE"},
     .bind = bind_overlaps},
};

}  // namespace

std::span<const FunctionDefinition> calendar_functions() { return kFunctions; }

}  // namespace millrace
