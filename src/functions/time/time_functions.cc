#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/format_value.h"
#include "core/parse_value.h"
#include "functions/builtins.h"
#include "functions/cast/cast.h"
#include "functions/prepared.h"
#include "functions/ranges.h"
#include "functions/time/date_pattern.h"
#include "functions/time/zone_names.h"

namespace millrace {
namespace {

using enum Family;
using enum DateDialect;

constexpr Failure kWrongPattern{"$0 has a wrong or unsupported date pattern"};
constexpr Failure kUnknownZone{"$0 names an unknown time zone"};

Timestamp cut_to_millis(Timestamp value) { return {.seconds = value.seconds, .nanos = truncate_nanos(value.nanos, 3)}; }

// The clock is read once per batch.
Expression current_instant(Binding& binding) {
  binding.expect({});
  return binding.nondeterministic_call(Type::timestamp_ltz(3).not_null(), [](Call& call) {
    call.output().append(cut_to_millis(Timestamp::now()));
    return Operand{.column = &call.output(), .constant = true};
  });
}

Expression bind_local_clock(Binding& binding) {
  binding.expect({});
  const Type type = binding.name == "LOCALTIMESTAMP"
                        ? Type::timestamp(3)
                        : Type(binding.name == "CURRENT_DATE" ? TypeId::kDate : TypeId::kTime);
  return coerce(binding.resolve("NOW", std::vector<Expression>()), type, binding.context, binding.span);
}

class PatternArgument {
 public:
  // Supplies the default if the argument is missing, and refuses a wrong constant.
  PatternArgument(Binding& binding, DateDialect dialect) : dialect_(dialect) {
    binding.default_at(1, text_literal(kSqlDatePattern));
    const std::optional<std::string_view> constant = binding.constant_text(1);
    if (!constant || compile(*constant) != nullptr) {
      return;
    }
    const std::string problem = DatePattern(*constant, dialect).problem();
    if (problem.empty()) {
      throw_unsupported(
          absl::StrCat("the full name of a zone or day period (zzzz, v, V, B) in the date pattern ", quote(*constant)),
          binding.span);
    }
    throw_invalid(absl::StrCat("wrong date pattern ", quote(*constant), ": ", problem), binding.span);
  }

  // Null for a pattern that cannot be used.
  const DatePattern* compile(std::string_view text) {
    const std::optional<DatePattern>& pattern = patterns_.get(text, [this](std::string_view new_text) {
      DatePattern compiled(new_text, dialect_);
      return compiled.problem().empty() && compiled.supported() ? std::optional(std::move(compiled)) : std::nullopt;
    });
    return pattern ? &*pattern : nullptr;
  }

 private:
  DateDialect dialect_;
  Prepared<std::optional<DatePattern>> patterns_;
};

class ZoneArgument {
 public:
  // Refuses a wrong constant.
  ZoneArgument(const Binding& binding, size_t index) {
    if (const std::optional<std::string_view> name = binding.constant_text(index); name && find(*name) == nullptr) {
      throw_invalid(absl::StrCat("unknown time zone ", quote(*name), "; use a name such as 'Asia/Shanghai'"),
                    binding.span);
    }
  }

  const TimeZone* find(std::string_view name) {
    const std::optional<TimeZone>& zone = zones_.get(name, find_zone_or_old_name);
    return zone ? &*zone : nullptr;
  }

 private:
  Prepared<std::optional<TimeZone>> zones_;
};

// The instant of a wall clock as SimpleDateFormat has it: a repeated one is the later of the two.
int64_t later_instant(const WallTime& time, const TimeZone& zone) {
  const int64_t wall = time.wall.seconds;
  const int64_t earlier = zone.to_instant(wall);
  if (time.offset_seconds) {
    // CST is China's time in China.
    const bool is_local = !time.zone_abbreviation.empty() && time.zone_abbreviation == zone_abbreviation(zone, earlier);
    return is_local ? earlier : wall - *time.offset_seconds;
  }
  const int64_t next_day = earlier + kSecondsPerDay;
  const int64_t later = wall - (zone.to_wall(next_day) - next_day);
  return zone.to_wall(later) == wall ? later : earlier;
}

Failure format_instant(Timestamp instant, const TimeZone& zone, const DatePattern* pattern, Bytes& out) {
  if (pattern == nullptr) {
    return kWrongPattern;
  }
  if (!instant.in_range()) {
    return kOutsideCalendar;
  }
  const int64_t wall = zone.to_wall(instant.seconds);
  pattern->format({.wall = {.seconds = wall, .nanos = instant.nanos},
                   .offset_seconds = wall - instant.seconds,
                   .zone_abbreviation = pattern->names_zone() ? zone_abbreviation(zone, instant.seconds) : ""},
                  out);
  return {};
}

Kernel format_text_kernel(Binding& binding) {
  return vectorize([pattern = PatternArgument(binding, kSimpleDateFormat), zone = binding.context.zone,
                    input = DatePattern(kSqlDatePattern, kSimpleDateFormat)](Bytes& out, std::string_view text,
                                                                             std::string_view format) mutable {
    const std::optional<WallTime> time = input.parse(text);
    return time ? format_instant({.seconds = later_instant(*time, zone)}, zone, pattern.compile(format), out)
                : kNullResult;
  });
}

Expression bind_convert_tz(Binding& binding) {
  binding.expect({kText, kText, kText});
  const auto convert = [sources = ZoneArgument(binding, 1), targets = ZoneArgument(binding, 2),
                        pattern = DatePattern(kSqlDatePattern, kSimpleDateFormat)](
                           Bytes& out, std::string_view text, std::string_view from, std::string_view to) mutable {
    const TimeZone* source = sources.find(from);
    const TimeZone* target = targets.find(to);
    if (source == nullptr || target == nullptr) {
      return kUnknownZone;
    }
    const std::optional<WallTime> time = pattern.parse(text);
    return time ? format_instant({.seconds = later_instant(*time, *source)}, *target, &pattern, out) : kNullResult;
  };
  return binding.call(Type::string(), vectorize(convert));
}

Expression bind_date_format(Binding& binding) {
  binding.expect({kAny, kText});
  if (!binding.type(0).is_timestamp()) {
    binding.expect_at(0, kText);
    return binding.call(Type::string(), format_text_kernel(binding));
  }
  PatternArgument pattern(binding, kDateTimeFormatter);
  if (binding.type(0).id() == TypeId::kTimestampLtz) {
    const auto format = [pattern, zone = binding.context.zone](Bytes& out, Timestamp instant,
                                                               std::string_view text) mutable {
      return format_instant(instant, zone, pattern.compile(text), out);
    };
    return binding.call(Type::string(), vectorize(format));
  }
  const auto format = [pattern](Bytes& out, Timestamp wall, std::string_view text) mutable {
    const DatePattern* compiled = pattern.compile(text);
    if (compiled == nullptr) {
      return kWrongPattern;
    }
    return compiled->format({.wall = wall}, out) ? Failure{}
                                                 : Failure{"$0 asks for an offset, which a TIMESTAMP lacks"};
  };
  return binding.call(Type::string(), vectorize(format));
}

Expression bind_from_unixtime(Binding& binding) {
  binding.expect({kInteger, kText}, 1);
  const auto format = [pattern = PatternArgument(binding, kSimpleDateFormat), zone = binding.context.zone](
                          Bytes& out, int64_t seconds, std::string_view text) mutable {
    return format_instant({.seconds = seconds}, zone, pattern.compile(text), out);
  };
  return binding.call(Type::string(), vectorize(format));
}

Expression bind_unix_timestamp(Binding& binding) {
  binding.expect({kText, kText}, 2);
  if (binding.size() == 0) {
    return binding.nondeterministic_call(Type::bigint().not_null(), [](Call& call) {
      call.output().append(Timestamp::now().seconds);
      return Operand{.column = &call.output(), .constant = true};
    });
  }
  const auto parse = [pattern = PatternArgument(binding, kSimpleDateFormat), zone = binding.context.zone](
                         std::string_view text, std::string_view format) mutable -> Result<int64_t> {
    const DatePattern* compiled = pattern.compile(format);
    if (compiled == nullptr) {
      return kWrongPattern;
    }
    const std::optional<WallTime> time = compiled->parse(text);
    return time ? Result<int64_t>(later_instant(*time, zone)) : Failure{"$0 finds no valid date of that pattern"};
  };
  return binding.call(Type::bigint(), vectorize(parse));
}

Expression bind_to_date(Binding& binding) {
  binding.expect({kText, kText}, 1);
  const Type type(TypeId::kDate);
  if (binding.size() == 1) {
    return make_try_cast(std::move(binding.arguments[0]), type, binding.context, binding.span);
  }
  const auto parse = [pattern = PatternArgument(binding, kSimpleDateFormat)](
                         std::string_view text, std::string_view format) mutable -> Result<int64_t> {
    const DatePattern* compiled = pattern.compile(format);
    if (compiled == nullptr) {
      return kWrongPattern;
    }
    const std::optional<WallTime> time = compiled->parse(text);
    return time ? check_calendar(floor_div(time->wall.seconds - time->offset_seconds.value_or(0), kSecondsPerDay))
                : kNullResult;
  };
  return binding.call(type, vectorize(parse));
}

// Text that does not match the pattern may still be in SQL's spelling. An offset in it is dropped.
Result<Timestamp> parse_wall_clock(std::string_view text, const DatePattern* pattern) {
  if (pattern == nullptr) {
    return kWrongPattern;
  }
  if (const std::optional<WallTime> time = pattern->parse(text)) {
    return cut_to_millis(time->wall);
  }
  Timestamp wall;
  return parse_whole_timestamp(text, wall) == Parsed::kOk ? Result(cut_to_millis(wall)) : kNullResult;
}

Kernel parse_kernel(Binding& binding) {
  if (binding.size() == 1 || binding.constant_text(1) == kSqlDatePattern) {
    // Text with a fraction would first have to fail the pattern.
    return vectorize([pattern = DatePattern(kSqlDatePattern, kDateTimeFormatter)](std::string_view text) {
      Timestamp wall;
      const bool parsed = parse_timestamp(text, TimeSyntax::kSql, wall) == Parsed::kOk;
      return parsed ? cut_to_millis(wall) : parse_wall_clock(text, &pattern);
    });
  }
  return vectorize(
      [pattern = PatternArgument(binding, kDateTimeFormatter)](std::string_view text, std::string_view format) mutable {
        return parse_wall_clock(text, pattern.compile(format));
      });
}

Expression bind_to_timestamp(Binding& binding) {
  binding.expect({kText, kText}, 1);
  return binding.call(Type::timestamp(3), parse_kernel(binding));
}

Kernel parse_in_zone_kernel(Binding& binding) {
  return vectorize(
      [pattern = PatternArgument(binding, kDateTimeFormatter), zones = ZoneArgument(binding, 2)](
          std::string_view text, std::string_view format, std::string_view name) mutable -> Result<Timestamp> {
        const TimeZone* zone = zones.find(name);
        if (zone == nullptr) {
          return kUnknownZone;
        }
        const Result<Timestamp> wall = parse_wall_clock(text, pattern.compile(format));
        if (wall.failure.message != nullptr) {
          return wall;
        }
        return check_calendar(Timestamp{.seconds = zone->to_instant(wall.value.seconds), .nanos = wall.value.nanos});
      });
}

Expression bind_text_to_instant(Binding& binding) {
  binding.expect({kText, kText, kText}, 2);
  const Type type = Type::timestamp_ltz(3);
  if (binding.size() == 1) {
    Expression instant = coerce(std::move(binding.arguments[0]), type, {.zone = TimeZone()}, binding.span);
    instant.type = type;
    return instant;
  }
  return binding.call(type, binding.size() == 2 ? parse_kernel(binding) : parse_in_zone_kernel(binding));
}

// `to_millis` multiplies a number by 1 or 1000.
template <typename T, typename ToMillis>
Kernel epoch_kernel(ToMillis to_millis, const FunctionContext& context) {
  const Failure outside = context.overflow == Overflow::kFlink ? kNullResult : kOutsideCalendar;
  return vectorize([=](T amount, int64_t precision) -> Result<Timestamp> {
    if (precision != 0 && precision != 3) {
      return Failure{"$0 needs the precision 0 or 3"};
    }
    const auto millis = to_millis(amount, precision == 0 ? 1000 : 1);
    constexpr int64_t kMillisPerDay = kSecondsPerDay * 1000;
    const bool inside = millis >= kFirstDay * kMillisPerDay && millis < (kLastDay + 1) * kMillisPerDay;
    return inside ? Result<Timestamp>(Timestamp::from_millis(static_cast<int64_t>(millis))) : outside;
  });
}

Expression bind_to_timestamp_ltz(Binding& binding) {
  if (binding.size() > 0 && binding.type(0).is_text()) {
    return bind_text_to_instant(binding);
  }
  binding.expect({kNumeric, kInteger}, 1);
  if (binding.size() == 1) {
    binding.arguments.push_back(integer_literal(3));
  }
  if (const std::optional<int64_t> precision = binding.constant_integer(1);
      precision && precision != 0 && precision != 3) {
    throw_invalid("TO_TIMESTAMP_LTZ takes the precision 0, for seconds, or 3, for milliseconds", binding.span);
  }
  const Type type = Type::timestamp_ltz(3);
  if (binding.type(0).is_integer()) {
    const auto to_millis = [](int64_t amount, int factor) { return Int128{amount} * factor; };
    return binding.call(type, epoch_kernel<int64_t>(to_millis, binding.context));
  }
  if (binding.type(0).is_floating()) {
    const auto to_millis = [](double amount, int factor) { return std::trunc(amount * factor); };
    return binding.call(type, epoch_kernel<double>(to_millis, binding.context));
  }
  const auto to_millis = [scale = binding.type(0).scale()](Int128 amount, int factor) {
    const int excess_digits = scale - (factor == 1 ? 0 : 3);
    return excess_digits >= 0 ? amount / kPowersOfTen[excess_digits]
                              : std::clamp<Int128>(amount, INT64_MIN, INT64_MAX) * kPowersOfTen[-excess_digits];
  };
  return binding.call(type, epoch_kernel<Int128>(to_millis, binding.context));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "PROCTIME",
     .syntax = "PROCTIME()",
     .doc = "The moment at which the row is processed, as a time attribute.",
     .example = {"PROCTIME() > TIMESTAMP '2024-01-01 00:00:00'", "TRUE"},
     .bind = current_instant},
    {.names = "NOW,CURRENT_TIMESTAMP,CURRENT_ROW_TIMESTAMP",
     .syntax = "NOW(), CURRENT_TIMESTAMP, CURRENT_ROW_TIMESTAMP()",
     .doc = "The moment at which the row is processed, as a TIMESTAMP_LTZ(3).",
     .example = {"NOW() > TIMESTAMP '2024-01-01 00:00:00'", "TRUE"},
     .bind = current_instant},
    {.names = "LOCALTIMESTAMP,CURRENT_DATE,CURRENT_TIME,LOCALTIME",
     .syntax = "LOCALTIMESTAMP, CURRENT_DATE, CURRENT_TIME, LOCALTIME",
     .doc = "The same moment in the session's time zone, as a TIMESTAMP(3), a DATE or a TIME.",
     .example = {"CURRENT_DATE > DATE '2024-01-01'", "TRUE"},
     .bind = bind_local_clock},
    {.names = "TO_TIMESTAMP_LTZ",
     .syntax = "TO_TIMESTAMP_LTZ(number [, 0|3]), TO_TIMESTAMP_LTZ(string [, pattern [, zone]])",
     .doc = "The instant of so many seconds (0) or milliseconds (3, the default) since 1970, or of text in a time "
            "zone, by default UTC.",
     .example = {"TO_TIMESTAMP_LTZ(1710490150, 0)", "2024-03-15 08:09:10.000"},
     .bind = bind_to_timestamp_ltz},
    {.names = "TO_TIMESTAMP",
     .syntax = "TO_TIMESTAMP(string [, pattern])",
     .doc = "Reads a TIMESTAMP(3) by a pattern of Java's DateTimeFormatter, or in SQL's spelling. NULL if it cannot.",
     .example = {"TO_TIMESTAMP('15/Mar/2024 08:09', 'dd/MMM/yyyy HH:mm')", "2024-03-15 08:09:00.000"},
     .bind = bind_to_timestamp},
    {.names = "TO_DATE",
     .syntax = "TO_DATE(string [, pattern])",
     .doc = "Reads a DATE by a pattern of Java's SimpleDateFormat, or in SQL's spelling. NULL if it cannot.",
     .example = {"TO_DATE('20240315', 'yyyyMMdd')", "2024-03-15"},
     .bind = bind_to_date},
    {.names = "FROM_UNIXTIME",
     .syntax = "FROM_UNIXTIME(seconds [, pattern])",
     .doc = "Writes seconds since 1970 in the session's time zone, by a pattern of Java's SimpleDateFormat.",
     .example = {"FROM_UNIXTIME(1710490150)", "2024-03-15 08:09:10"},
     .bind = bind_from_unixtime},
    {.names = "UNIX_TIMESTAMP",
     .syntax = "UNIX_TIMESTAMP([string [, pattern]])",
     .doc = "The seconds since 1970: of now, or of text in the session's time zone, read by a pattern of Java's "
            "SimpleDateFormat. Text that does not match is a row error.",
     .example = {"UNIX_TIMESTAMP('2024-03-15 08:09:10')", "1710490150"},
     .bind = bind_unix_timestamp},
    {.names = "DATE_FORMAT",
     .syntax = "DATE_FORMAT(timestamp, pattern), DATE_FORMAT(string, pattern)",
     .doc = "Writes a timestamp by a pattern of Java's DateTimeFormatter. A string is read as `yyyy-MM-dd HH:mm:ss` "
            "and written by a pattern of SimpleDateFormat.",
     .example = {"DATE_FORMAT(TIMESTAMP '2024-03-15 08:09:10', 'EEE d MMM')", "Fri 15 Mar"},
     .bind = bind_date_format},
    {.names = "CONVERT_TZ",
     .syntax = "CONVERT_TZ(string, from_zone, to_zone)",
     .doc = "Moves a wall clock, written `yyyy-MM-dd HH:mm:ss`, to another time zone. NULL for other text.",
     .example = {"CONVERT_TZ('2024-03-15 08:00:00', 'UTC', 'Asia/Shanghai')", "2024-03-15 16:00:00"},
     .bind = bind_convert_tz},
};

}  // namespace

std::span<const FunctionDefinition> time_functions() { return kFunctions; }

bool is_proctime(const Expression& expression) {
  return expression.function && expression.function->name == "PROCTIME";
}

}  // namespace millrace
