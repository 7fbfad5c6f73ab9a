#include "connectors/filesystem/parquet/module/read_values.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/calendar.h"
#include "core/decimal.h"
#include "core/format_value.h"
#include "core/text/utf8.h"

namespace millrace::files {
namespace {

using Physical = parquet::Type;
using Stored = parquet::ColumnDescriptor;

template <typename In>
std::string show(const In& value, bool plain_number) {
  if constexpr (std::is_integral_v<In>) {
    return plain_number ? absl::StrCat(value) : "the value";
  } else {
    return "the value";
  }
}

// `convert` gives nothing for a value that does not fit.
template <typename In, typename Out, typename Convert>
ReadValues fixed(const Convert& convert) {
  return [convert](const void* values, Column& leaf, size_t first, std::vector<Misfit>& misfits) {
    const auto* in = static_cast<const In*>(values);
    const size_t count = leaf.size() - first;
    const uint8_t* nulls = leaf.nulls().data() + first;
    auto* out = reinterpret_cast<Out*>(leaf.data().extend(count * sizeof(Out)));
    for (size_t row = 0; row < count; ++row) {
      const std::optional<Out> value = nulls[row] != 0 ? std::optional(Out()) : std::optional<Out>(convert(*in++));
      out[row] = value.value_or(Out());
      if (!value) [[unlikely]] {
        misfits.push_back({.row = first + row,
                           .reason = absl::StrCat(show(in[-1], leaf.type().is_integer()), " does not fit ",
                                                  leaf.type().with_nullable(true).to_string())});
      }
    }
  };
}

template <typename In, typename Out>
ReadValues widened() {
  return fixed<In, Out>([](In value) { return static_cast<Out>(value); });
}

// Calls `use` with a value of the integer type that the column holds.
ReadValues with_integer_type(const Stored& stored, auto use) {
  const parquet::LogicalType& logical = *stored.logical_type();
  const bool is_unsigned = logical.is_int() && !static_cast<const parquet::IntLogicalType&>(logical).is_signed();
  if (stored.physical_type() == Physical::INT32) {
    return is_unsigned ? use(uint32_t()) : use(int32_t());
  }
  if (stored.physical_type() == Physical::INT64) {
    return is_unsigned ? use(uint64_t()) : use(int64_t());
  }
  return nullptr;
}

bool is_plain(const Stored& stored) { return stored.logical_type()->is_none() || stored.logical_type()->is_int(); }

template <typename Out>
ReadValues integers(const Stored& stored) {
  const auto reader = []<typename In>(In) {
    return fixed<In, Out>(
        [](In value) { return std::in_range<Out>(value) ? std::optional(static_cast<Out>(value)) : std::nullopt; });
  };
  return is_plain(stored) ? with_integer_type(stored, reader) : nullptr;
}

std::string_view bytes_of(const parquet::ByteArray& value, int /*length*/) {
  return {reinterpret_cast<const char*>(value.ptr), value.len};
}

std::string_view bytes_of(const parquet::FLBA& value, int length) {
  return {reinterpret_cast<const char*>(value.ptr), static_cast<size_t>(length)};
}

ReadValues with_bytes_type(const Stored& stored, auto use) {
  if (stored.physical_type() == Physical::BYTE_ARRAY) {
    return use(parquet::ByteArray());
  }
  return stored.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY ? use(parquet::FLBA()) : nullptr;
}

std::optional<Int128> from_big_endian(std::string_view bytes) {
  Int128 value = !bytes.empty() && static_cast<int8_t>(bytes[0]) < 0 ? -1 : 0;
  for (const char byte : bytes) {
    if (const Int128 sign = value >> 119; sign != 0 && sign != -1) {
      return std::nullopt;
    }
    value = (value << 8) | static_cast<uint8_t>(byte);
  }
  return value;
}

ReadValues decimals(const Stored& stored, const Type& type) {
  const bool is_decimal = stored.logical_type()->is_decimal();
  const int from = is_decimal ? stored.type_scale() : 0;
  if ((!is_decimal && !is_plain(stored)) || from < 0 || from > kMaxDecimalPrecision) {
    return nullptr;
  }
  const auto fit = [from, precision = type.precision(), to = type.scale()](Int128 value) -> std::optional<Int128> {
    if (!fits_precision(value, from == to ? precision : kMaxDecimalPrecision) ||
        (from > to && value % kPowersOfTen[from - to] != 0)) {
      return std::nullopt;
    }
    return from == to ? value : rescale(value, from, precision, to);
  };
  ReadValues from_integers = with_integer_type(stored, [&]<typename In>(In) { return fixed<In, Int128>(fit); });
  if (from_integers || !is_decimal) {
    return from_integers;
  }
  return with_bytes_type(stored, [&]<typename In>(In) {
    return fixed<In, Int128>([fit, length = stored.type_length()](const In& value) {
      return from_big_endian(bytes_of(value, length)).and_then(fit);
    });
  });
}

void check_text(const Column& leaf, size_t first, std::vector<Misfit>& misfits) {
  // Valid text stays valid when it is cut between characters.
  bool valid = is_utf8(view(leaf.data()).substr(leaf.offsets()[first]));
  for (size_t row = first; valid && row < leaf.size(); ++row) {
    valid = leaf.bytes(row).empty() || (leaf.bytes(row)[0] & 0xC0) != 0x80;
  }
  for (size_t row = first; !valid && row < leaf.size(); ++row) {
    if (!is_utf8(leaf.bytes(row))) {
      misfits.push_back(
          {.row = row, .reason = absl::StrCat(quote(leaf.bytes(row)), " is not valid UTF-8; declare it as BYTES")});
    }
  }
}

ReadValues strings(const Stored& stored, bool text) {
  const parquet::LogicalType& logical = *stored.logical_type();
  const bool may_be_text = logical.is_none() || logical.is_string() || logical.is_enum() || logical.is_JSON();
  if (text ? !may_be_text : logical.is_decimal()) {
    return nullptr;
  }
  return with_bytes_type(stored, [&]<typename In>(In) -> ReadValues {
    return [text, length = stored.type_length()](const void* values, Column& leaf, size_t first,
                                                 std::vector<Misfit>& misfits) {
      const auto* in = static_cast<const In*>(values);
      for (size_t row = first; row < leaf.size(); ++row) {
        if (!leaf.is_null(row)) {
          append(leaf.data(), bytes_of(*in++, length));
        }
        leaf.offsets().push_back(static_cast<uint32_t>(leaf.data().size()));
      }
      if (text) {
        check_text(leaf, first, misfits);
      }
    };
  });
}

int64_t units_per_second(parquet::LogicalType::TimeUnit::unit unit) {
  if (unit == parquet::LogicalType::TimeUnit::MILLIS) {
    return 1000;
  }
  return unit == parquet::LogicalType::TimeUnit::MICROS ? 1'000'000 : kNanosPerSecond;
}

ReadValues dates(const Stored& stored) {
  const auto convert = [](int32_t day) {
    return day >= kFirstDay && day <= kLastDay ? std::optional(day) : std::nullopt;
  };
  return stored.logical_type()->is_date() ? fixed<int32_t, int32_t>(convert) : nullptr;
}

ReadValues times(const Stored& stored, int precision) {
  if (!stored.logical_type()->is_time()) {
    return nullptr;
  }
  const int64_t units =
      units_per_second(static_cast<const parquet::TimeLogicalType&>(*stored.logical_type()).time_unit());
  const auto convert = [units, precision](int64_t value) -> std::optional<int64_t> {
    if (value < 0 || value >= kSecondsPerDay * units) {
      return std::nullopt;
    }
    return truncate_nanos(value * (kNanosPerSecond / units), precision);
  };
  return stored.physical_type() == Physical::INT32 ? fixed<int32_t, int64_t>(convert)
                                                   : fixed<int64_t, int64_t>(convert);
}

ReadValues timestamps(const Stored& stored, int precision, const std::optional<TimeZone>& zone) {
  const auto fit = [precision, zone](int64_t seconds, int64_t nanos) -> std::optional<Timestamp> {
    const bool shifted =
        zone && seconds >= (kFirstDay - 1) * kSecondsPerDay && seconds < (kLastDay + 2) * kSecondsPerDay;
    const Timestamp value{.seconds = shifted ? zone->to_wall(seconds) : seconds,
                          .nanos = truncate_nanos(nanos, precision)};
    return value.in_range() ? std::optional(value) : std::nullopt;
  };
  if (stored.physical_type() == Physical::INT96) {
    return fixed<parquet::Int96, Timestamp>([fit](const parquet::Int96& value) {
      int64_t nanos = 0;  // Flink writes a negative number for a time before 1970.
      std::memcpy(&nanos, &value, sizeof(nanos));
      return fit(((value.value[2] - kJulianDayOf1970) * kSecondsPerDay) + floor_div(nanos, kNanosPerSecond),
                 floor_mod(nanos, kNanosPerSecond));
    });
  }
  if (!stored.logical_type()->is_timestamp()) {
    return nullptr;
  }
  const int64_t units =
      units_per_second(static_cast<const parquet::TimestampLogicalType&>(*stored.logical_type()).time_unit());
  return fixed<int64_t, Timestamp>([fit, units](int64_t value) {
    return fit(floor_div(value, units), ((value % units) + units) % units * (kNanosPerSecond / units));
  });
}

// For the type that writers give a column with no value.
void only_nulls(const void* /*values*/, Column& leaf, size_t first, std::vector<Misfit>& /*misfits*/) {
  const size_t count = leaf.size() - first;
  leaf.nulls().resize(first);
  leaf.append_nulls(count);
}

}  // namespace

ReadValues choose_values_reader(const Stored& stored, const Type& type, const std::optional<TimeZone>& zone) {
  if (stored.logical_type()->is_null()) {
    return only_nulls;
  }
  const Physical::type physical = stored.physical_type();
  switch (type.id()) {
    case TypeId::kBoolean:
      return physical == Physical::BOOLEAN ? widened<bool, uint8_t>() : nullptr;
    case TypeId::kTinyInt:
      return integers<int8_t>(stored);
    case TypeId::kSmallInt:
      return integers<int16_t>(stored);
    case TypeId::kInt:
      return integers<int32_t>(stored);
    case TypeId::kBigInt:
      return integers<int64_t>(stored);
    case TypeId::kFloat:
      return physical == Physical::FLOAT ? widened<float, float>() : nullptr;
    case TypeId::kDouble:
      if (physical == Physical::FLOAT) {
        return widened<float, double>();
      }
      return physical == Physical::DOUBLE ? widened<double, double>() : nullptr;
    case TypeId::kDecimal:
      return decimals(stored, type);
    case TypeId::kDate:
      return dates(stored);
    case TypeId::kTime:
      return times(stored, type.precision());
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return timestamps(stored, type.precision(), zone);
    default:
      return type.layout() == Layout::kBytes ? strings(stored, type.is_text()) : nullptr;
  }
}

}  // namespace millrace::files
