#include <algorithm>

#include "connectors/clickhouse/native/value_writer.h"
#include "core/calendar.h"
#include "core/parse_value.h"

namespace millrace::clickhouse {
namespace {

constexpr int kNanoDigits = 9;

int64_t power_of_ten(int digits) { return static_cast<int64_t>(kPowersOfTen[digits]); }

ValueWriterPtr make_date(const Type& from, const ColumnType& to, DayRange days) {
  const Problem advice =
      to.kind == TypeKind::kDate ? "it holds 1970 to 2149 at most, and Date32 holds more" : kDoesNotFit;
  const auto store_day = [advice, between = StoreBetween{.min = days.first, .max = days.last}](int32_t day, char* out) {
    return between(day, out) == kFits ? kFits : advice;
  };
  if (from.id() == TypeId::kDate) {
    return make_fixed_width<int32_t>(to, store_day);
  }
  if (!from.is_text()) {
    return nullptr;
  }
  return make_fixed_width<std::string_view>(to, [=](std::string_view text, char* out) {
    int32_t day = 0;
    return parse_date(trim(text), TimeSyntax::kSql, day) == Parsed::kOk ? store_day(day, out)
                                                                        : "it is not a date like 2024-03-05";
  });
}

// Stores an instant as a DateTime's seconds or a DateTime64's ticks. Finer digits are dropped, as in Flink.
class StoreInstant {
 public:
  StoreInstant(const ColumnType& to, const TypeTraits& traits)
      : ticks_per_second_(power_of_ten(to.scale)),
        nanos_per_tick_(static_cast<uint32_t>(power_of_ten(kNanoDigits - to.scale))) {
    const bool is_wide = to.kind == TypeKind::kDateTime64;
    const DayRange range = is_wide ? traits.date32 : traits.date;
    const Int128 ticks_per_day = Int128{kSecondsPerDay} * ticks_per_second_;
    ticks_.min = static_cast<int64_t>(std::max<Int128>(range.first * ticks_per_day, INT64_MIN));
    ticks_.max = static_cast<int64_t>(
        std::min<Int128>(((range.last + 1) * ticks_per_day) - 1, is_wide ? INT64_MAX : UINT32_MAX));
  }

  const StoreBetween& ticks() const { return ticks_; }

  Problem operator()(Timestamp instant, char* out) const {
    if (ticks_per_second_ == 1) {
      return ticks_(instant.seconds, out);
    }
    const Int128 ticks =
        (Int128{instant.seconds} * ticks_per_second_) + (static_cast<uint32_t>(instant.nanos) / nanos_per_tick_);
    return ticks == static_cast<int64_t>(ticks) ? ticks_(static_cast<int64_t>(ticks), out) : kDoesNotFit;
  }

 private:
  int64_t ticks_per_second_;
  uint32_t nanos_per_tick_;
  StoreBetween ticks_;
};

bool parse_wall_clock(std::string_view text, Timestamp& value) {
  int32_t day = 0;
  if (parse_date(text, TimeSyntax::kSql, day) == Parsed::kOk) {
    value = {.seconds = day * kSecondsPerDay};
    return true;
  }
  return parse_timestamp(text, text.contains('T') ? TimeSyntax::kIso : TimeSyntax::kSql, value) == Parsed::kOk;
}

ValueWriterPtr make_date_time(const Type& from, const ColumnType& to, const WriterContext& context) {
  const StoreInstant store_instant(to, context.traits);
  const auto store_wall_clock = [store_instant, zone = context.zone](Timestamp wall, char* out) {
    return store_instant({.seconds = zone.to_instant(wall.seconds), .nanos = wall.nanos}, out);
  };
  switch (from.id()) {
    case TypeId::kTimestamp:
      return make_fixed_width<Timestamp>(to, store_wall_clock);
    case TypeId::kTimestampLtz:
      return make_fixed_width<Timestamp>(to, store_instant);
    case TypeId::kDate:
      return make_fixed_width<int32_t>(
          to, [=](int32_t day, char* out) { return store_wall_clock({.seconds = day * kSecondsPerDay}, out); });
    case TypeId::kTime:
      return make_fixed_width<int64_t>(to, [=](int64_t nanos, char* out) {
        return store_wall_clock(
            {.seconds = (kDayOfTimes * kSecondsPerDay) + (nanos / kNanosPerSecond), .nanos = nanos % kNanosPerSecond},
            out);
      });
    case TypeId::kChar:
    case TypeId::kVarchar:
      return make_fixed_width<std::string_view>(to, [=](std::string_view text, char* out) {
        text = trim(text);
        const bool is_utc = text.ends_with('Z');
        Timestamp value;
        if (!parse_wall_clock(text.substr(0, text.size() - (is_utc ? 1 : 0)), value)) {
          return "it is not a time like 2024-03-05 08:09:01";
        }
        return is_utc ? store_instant(value, out) : store_wall_clock(value, out);
      });
    default:
      return from.is_integer() ? make_from_integer(from, to, store_instant.ticks()) : nullptr;
  }
}

ValueWriterPtr make_time_of_day(const Type& from, const ColumnType& to) {
  if (from.id() != TypeId::kTime) {
    return nullptr;
  }
  const int64_t nanos_per_tick = power_of_ten(kNanoDigits - to.scale);
  return make_fixed_width<int64_t>(
      to, [=](int64_t nanos, char* out) { return store(nanos / nanos_per_tick, out); }, true);
}

}  // namespace

ValueWriterPtr make_time_writer(const Type& from, const ColumnType& to, const WriterContext& context) {
  switch (to.kind) {
    case TypeKind::kDate:
      return make_date(from, to, context.traits.date);
    case TypeKind::kDate32:
      return make_date(from, to, context.traits.date32);
    case TypeKind::kTime:
      return make_time_of_day(from, to);
    default:
      return make_date_time(from, to, context);
  }
}

}  // namespace millrace::clickhouse
