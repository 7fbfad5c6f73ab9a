#include <algorithm>
#include <cmath>
#include <limits>

#include "connectors/clickhouse/native/value_reader.h"
#include "core/calendar.h"
#include "core/format_value.h"

// Numbers, dates and times. Stored integers are first widened, so that each conversion is compiled only twice.
namespace millrace::clickhouse {
namespace {

template <typename Stored, typename Wide>
void widen_from(const char* bytes, PodVector<Wide>& values) {
  Wide* __restrict out = values.data();
  for (size_t row = 0, rows = values.size(); row < rows; ++row) {
    out[row] = load<Stored>(bytes, row);  // NOLINT(bugprone-signed-char-misuse): it is a number.
  }
}

// What is needed of a ColumnType.
struct Storage {
  size_t width = 0;
  bool is_signed = false;
  int scale = 0;

  bool needs_128_bits() const { return width > sizeof(int64_t) || (width == sizeof(int64_t) && !is_signed); }

  void widen(const char* bytes, PodVector<int64_t>& values) const {
    if (width == 1) {
      is_signed ? widen_from<int8_t>(bytes, values) : widen_from<uint8_t>(bytes, values);
    } else if (width == 2) {
      is_signed ? widen_from<int16_t>(bytes, values) : widen_from<uint16_t>(bytes, values);
    } else if (width == 4) {
      is_signed ? widen_from<int32_t>(bytes, values) : widen_from<uint32_t>(bytes, values);
    } else {
      widen_from<int64_t>(bytes, values);
    }
  }
  void widen(const char* bytes, PodVector<Int128>& values) const {
    width == sizeof(Int128) ? widen_from<Int128>(bytes, values) : widen_from<uint64_t>(bytes, values);
  }
  void widen(const char* bytes, PodVector<double>& values) const {
    width == sizeof(double) ? widen_from<double>(bytes, values) : widen_from<float>(bytes, values);
  }

  void show(Int128 value, Bytes& out) const { format_decimal(value, scale, out); }
  void show(int64_t value, Bytes& out) const { format_decimal(value, scale, out); }
  static void show(double value, Bytes& out) { format_floating(value, out); }
};

Storage storage_of(const ColumnType& type) {
  constexpr std::array kSignedKinds = {TypeKind::kEnum, TypeKind::kDate32, TypeKind::kDateTime64, TypeKind::kTime};
  return {.width = type.width,
          .is_signed = type.is_signed || std::ranges::contains(kSignedKinds, type.kind),
          .scale = type.scale};
}

// Applies `bool convert(Wide, Value&)`, which tells whether the value fits, to each row.
template <typename Wide, typename Value, typename Convert>
class NumberReader final : public ColumnReader {
 public:
  NumberReader(Storage storage, Convert convert) : storage_(storage), convert_(std::move(convert)) {}

  void read(NativeInput& in, size_t rows, Column& out, Misfits& misfits) override {
    const char* bytes = in.take(rows * storage_.width).data();
    wide_.resize(rows);
    storage_.widen(bytes, wide_);
    const Wide* __restrict wide = wide_.data();
    Value* __restrict values = out.extend<Value>(rows).data();
    bool all_fit = true;
    for (size_t row = 0; row < rows; ++row) {
      all_fit &= convert_(wide[row], values[row]);
    }
    for (size_t row = all_fit ? rows : 0; row < rows; ++row) {
      if (!convert_(wide[row], values[row])) {
        values[row] = {};
        Bytes shown;
        storage_.show(wide[row], shown);
        misfits.push_back({.row = row, .reason = does_not_fit(view(shown), out.type())});
      }
    }
  }

 private:
  Storage storage_;
  Convert convert_;
  PodVector<Wide> wide_;
};

template <typename Wide, typename Value, typename Convert>
ReaderPtr converting(Storage storage, Convert convert) {
  return std::make_unique<NumberReader<Wide, Value, Convert>>(storage, std::move(convert));
}

// The stored bytes are the column's.
class CopyReader final : public ColumnReader {
 public:
  void read(NativeInput& in, size_t rows, Column& out, Misfits& /*misfits*/) override {
    append(out.data(), in.take(rows * out.type().width()));
    out.nulls().append_copies(rows, 0);
  }
};

int64_t power_of_ten(int digits) { return static_cast<int64_t>(kPowersOfTen[digits]); }

template <typename Wide, typename Value>
ReaderPtr make_whole(Storage from, Value min = std::numeric_limits<Value>::min(),
                     Value max = std::numeric_limits<Value>::max()) {
  if constexpr (std::is_floating_point_v<Wide>) {
    return converting<Wide, Value>(from, [=](double number, Value& out) {
      const bool fits =
          number == std::trunc(number) && number >= static_cast<double>(min) && number < static_cast<double>(max) + 1;
      out = fits ? static_cast<Value>(number) : 0;
      return fits;
    });
  } else {
    return converting<Wide, Value>(from, [=, unit = static_cast<Wide>(kPowersOfTen[from.scale])](Wide n, Value& out) {
      const Wide whole = unit == 1 ? n : n / unit;
      out = static_cast<Value>(whole);
      return whole >= min && whole <= max && (unit == 1 || whole * unit == n);
    });
  }
}

template <typename Wide>
ReaderPtr make_integer(Storage from, const Type& to) {
  switch (to.id()) {
    case TypeId::kBoolean:
      return make_whole<Wide, int8_t>(from, 0, 1);
    case TypeId::kTinyInt:
      return make_whole<Wide, int8_t>(from);
    case TypeId::kSmallInt:
      return make_whole<Wide, int16_t>(from);
    case TypeId::kInt:
      return make_whole<Wide, int32_t>(from);
    case TypeId::kBigInt:
      return make_whole<Wide, int64_t>(from);
    default:
      return nullptr;
  }
}

template <typename Wide>
ReaderPtr make_decimal(Storage from, const Type& to) {
  const int added_digits = to.scale() - from.scale;
  if (added_digits < 0) {
    return converting<Wide, Int128>(from, [=](Wide number, Int128& out) {
      const std::optional<Int128> rounded = rescale(number, from.scale, to.precision(), to.scale());
      out = rounded.value_or(0);
      return rounded.has_value();
    });
  }
  const auto factor = static_cast<UInt128>(kPowersOfTen[added_digits]);
  const Int128 limit = kPowersOfTen[to.precision() - added_digits] - 1;
  const auto max = static_cast<Wide>(std::min<Int128>(limit, std::numeric_limits<Wide>::max()));
  const auto min = static_cast<Wide>(std::max<Int128>(-limit, std::numeric_limits<Wide>::min()));
  return converting<Wide, Int128>(from, [=](Wide number, Int128& out) {
    out = factor == 1 ? number : static_cast<Int128>(static_cast<UInt128>(Int128{number}) * factor);
    return number >= min && number <= max;
  });
}

template <typename Wide, typename Value>
ReaderPtr make_floating(Storage from) {
  return converting<Wide, Value>(from, [](Wide number, Value& out) {
    out = static_cast<Value>(number);
    return std::isfinite(out) || !std::isfinite(static_cast<double>(number));
  });
}

template <typename Wide>
ReaderPtr make_number(Storage from, const Type& to) {
  if (to.is_floating() && from.scale == 0) {
    return to.id() == TypeId::kFloat ? make_floating<Wide, float>(from) : make_floating<Wide, double>(from);
  }
  if constexpr (!std::is_floating_point_v<Wide>) {
    if (to.id() == TypeId::kDecimal) {
      return make_decimal<Wide>(from, to);
    }
  }
  return make_integer<Wide>(from, to);
}

ReaderPtr make_from_integer(Storage from, const Type& to) {
  if (to.is_integer() && from.is_signed && from.scale == 0 && from.width == to.width()) {
    return std::make_unique<CopyReader>();
  }
  return from.needs_128_bits() ? make_number<Int128>(from, to) : make_number<int64_t>(from, to);
}

ReaderPtr make_from_days(Storage from, const Type& to, const TimeZone& zone) {
  if (to.id() == TypeId::kDate) {
    return make_whole<int64_t, int32_t>(from, kFirstDay, kLastDay);
  }
  if (!to.is_timestamp()) {
    return nullptr;
  }
  const TimeZone clock = to.id() == TypeId::kTimestampLtz ? zone : TimeZone();
  return converting<int64_t, Timestamp>(from, [=](int64_t day, Timestamp& out) {
    out = {.seconds = clock.to_instant(day * kSecondsPerDay)};
    return out.in_range();
  });
}

// Turns a DateTime's seconds or a DateTime64's ticks into a clock's reading. Finer digits are dropped, as in Flink.
struct ReadTicks {
  int64_t ticks_per_second;
  int64_t nanos_per_tick;
  int precision;
  bool drops_digits;
  TimeZone clock;

  ReadTicks(int scale, int digits, TimeZone zone)
      : ticks_per_second(power_of_ten(scale)),
        nanos_per_tick(kNanosPerSecond / ticks_per_second),
        precision(digits),
        drops_digits(digits < scale),
        clock(std::move(zone)) {}

  bool operator()(int64_t ticks, Timestamp& out) const {
    out = {.seconds = ticks};
    if (ticks_per_second != 1) {
      const int64_t rest = ticks % ticks_per_second;
      out.seconds = (ticks / ticks_per_second) - (rest < 0 ? 1 : 0);
      out.nanos = (rest < 0 ? rest + ticks_per_second : rest) * nanos_per_tick;
      out.nanos = drops_digits ? truncate_nanos(out.nanos, precision) : out.nanos;
    }
    out.seconds = clock.to_wall(std::clamp(out.seconds, INT64_MIN / 2, INT64_MAX / 2));
    return out.in_range();
  }
};

ReaderPtr make_from_ticks(Storage from, const Type& to, const TimeZone& zone) {
  if (to.is_timestamp()) {
    return converting<int64_t, Timestamp>(
        from, ReadTicks(from.scale, to.precision(), to.id() == TypeId::kTimestamp ? zone : TimeZone()));
  }
  if (to.id() == TypeId::kDate) {
    return converting<int64_t, int32_t>(from,
                                        [read = ReadTicks(from.scale, from.scale, zone)](int64_t ticks, int32_t& out) {
                                          Timestamp wall;
                                          const bool in_range = read(ticks, wall);
                                          out = static_cast<int32_t>(floor_div(wall.seconds, kSecondsPerDay));
                                          return in_range && wall == Timestamp{.seconds = out * kSecondsPerDay};
                                        });
  }
  if (to.id() == TypeId::kTime) {
    return converting<int64_t, int64_t>(
        from, [read = ReadTicks(from.scale, to.precision(), zone)](int64_t ticks, int64_t& out) {
          Timestamp wall;
          const bool fits = read(ticks, wall) && floor_div(wall.seconds, kSecondsPerDay) == kDayOfTimes;
          out = fits ? (wall.seconds % kSecondsPerDay * kNanosPerSecond) + wall.nanos : 0;
          return fits;
        });
  }
  from.scale = 0;
  return to.is_integer() ? make_from_integer(from, to) : nullptr;
}

ReaderPtr make_time_of_day(Storage from, const Type& to) {
  const int64_t ticks_per_day = kSecondsPerDay * power_of_ten(from.scale);
  const int64_t nanos_per_tick = kNanosPerSecond / power_of_ten(from.scale);
  return converting<int64_t, int64_t>(from, [=, precision = to.precision()](int64_t ticks, int64_t& out) {
    const bool fits = ticks >= 0 && ticks < ticks_per_day;
    out = fits ? truncate_nanos(ticks * nanos_per_tick, precision) : 0;
    return fits;
  });
}

}  // namespace

ReaderPtr make_number_reader(const ColumnType& from, const Type& to, const TimeZone& zone) {
  const Storage storage = storage_of(from);
  switch (from.kind) {
    case TypeKind::kInteger:
      return from.width <= sizeof(uint64_t) ? make_from_integer(storage, to) : nullptr;
    case TypeKind::kDecimal:
    case TypeKind::kBool:
      return from.width <= sizeof(Int128) ? make_from_integer(storage, to) : nullptr;
    case TypeKind::kEnum:
    case TypeKind::kIpv4:
      return to.is_integer() ? make_from_integer(storage, to) : nullptr;
    case TypeKind::kFloat:
      return to.is_floating() && to.width() == from.width ? std::make_unique<CopyReader>()
                                                          : make_number<double>(storage, to);
    case TypeKind::kDate:
    case TypeKind::kDate32:
      return make_from_days(storage, to, zone);
    case TypeKind::kDateTime:
    case TypeKind::kDateTime64:
      return make_from_ticks(storage, to, zone);
    case TypeKind::kTime:
      return to.id() == TypeId::kTime ? make_time_of_day(storage, to) : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace millrace::clickhouse
