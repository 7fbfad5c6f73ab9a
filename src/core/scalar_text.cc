#include "core/scalar_text.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "core/format_value.h"

namespace millrace {
namespace {

// Requires that `out` ends in a number with a point.
void drop_trailing_zeros(Bytes& out) {
  const size_t last = view(out).find_last_not_of('0');
  out.resize(out[last] == '.' ? last : last + 1);
}

void format_scientific(Int128 unscaled, int scale, Bytes& out) {
  constexpr int kLeastPlainExponent = -6;
  if (unscaled == 0) {
    out.push_back('0');
    return;
  }
  const auto drop_zeros = [&](auto value) {
    for (; value % 10 == 0; value /= 10) {
      --scale;
    }
    return value;
  };
  // Dividing 128 bits is slow.
  unscaled =
      static_cast<int64_t>(unscaled) == unscaled ? drop_zeros(static_cast<int64_t>(unscaled)) : drop_zeros(unscaled);
  if (scale >= 0 && scale <= -kLeastPlainExponent) [[likely]] {
    format_decimal(unscaled, scale, out);
    return;
  }
  const auto digits = static_cast<int>(std::ranges::upper_bound(kPowersOfTen, unscaled < 0 ? -unscaled : unscaled) -
                                       kPowersOfTen.begin());
  const int exponent = digits - 1 - scale;
  if (scale >= 0 && exponent >= kLeastPlainExponent) {
    format_decimal(unscaled, scale, out);
    return;
  }
  format_decimal(unscaled, digits - 1, out);
  append(out, exponent < 0 ? "E" : "E+");
  format_integer(exponent, out);
}

void format_short_time(int64_t nanos, Bytes& out) {
  const bool whole = nanos % kNanosPerSecond == 0;
  const int places = nanos % 1'000'000 == 0 ? 3 : 9;
  format_time(nanos, whole ? 0 : places, out);
  if (!whole) {
    drop_trailing_zeros(out);
  }
}

size_t most_value_bytes(const Column& column, size_t literal_bytes) {
  constexpr size_t kEscapedBytes = 6;  // \u0000
  constexpr size_t kFixedBytes = 48;   // The longest number or timestamp, with quotes and separators.
  const Layout layout = column.type().layout();
  uint32_t longest = 1;
  if (layout == Layout::kBytes || layout == Layout::kList) {
    const uint32_t* offsets = column.offsets().data();
    for (size_t row = 0; row < column.size(); ++row) {
      longest = std::max(longest, offsets[row + 1] - offsets[row]);
    }
  }
  size_t each = layout == Layout::kBytes ? kEscapedBytes : 0;
  for (size_t i = 0; i < column.child_count(); ++i) {
    each += (kEscapedBytes * column.type().fields()[i].name.size()) + most_value_bytes(column.child(i), literal_bytes);
  }
  // The cap keeps the product of nested lengths from wrapping.
  return std::min<size_t>(kFixedBytes + (kEscapedBytes * literal_bytes) + (std::min<size_t>(each, INT32_MAX) * longest),
                          UINT32_MAX);
}

}  // namespace

void format_scalar(const Column& column, size_t row, ScalarStyle style, Bytes& out) {
  const Type& type = column.type();
  switch (type.id()) {
    case TypeId::kBoolean:
      append(out, column.values<uint8_t>()[row] != 0 ? "true" : "false");
      break;
    case TypeId::kInt:
    case TypeId::kIntervalYearMonth:
      format_integer(column.values<int32_t>()[row], out);
      break;
    case TypeId::kBigInt:
    case TypeId::kIntervalDayTime:
      format_integer(column.values<int64_t>()[row], out);
      break;
    case TypeId::kDecimal:
      (style.scientific_decimals ? format_scientific : format_decimal)(column.values<Int128>()[row], type.scale(), out);
      break;
    case TypeId::kBinary:
    case TypeId::kVarbinary:
      append(out, absl::Base64Escape(column.bytes(row)));
      break;
    case TypeId::kTime:
      format_short_time(column.values<int64_t>()[row], out);
      break;
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz: {
      const Timestamp value = column.values<Timestamp>()[row];
      format_date(static_cast<int32_t>(floor_div(value.seconds, kSecondsPerDay)), out);
      out.push_back(style.iso_timestamps ? 'T' : ' ');
      format_short_time((floor_mod(value.seconds, kSecondsPerDay) * kNanosPerSecond) + value.nanos, out);
      append(out, type.id() == TypeId::kTimestampLtz ? "Z" : "");
      break;
    }
    default: {
      static const TimeZone kUnused;
      format_value(column, row, kUnused, out);
    }
  }
}

bool is_written_as_text(const Type& type) { return type.id() >= TypeId::kChar && type.id() <= TypeId::kTimestampLtz; }

size_t most_text_bytes(const Schema& fields, std::span<const Column* const> columns, size_t literal_bytes) {
  size_t bytes = 2;
  for (size_t i = 0; i < columns.size(); ++i) {
    bytes += (6 * fields[i].name.size()) + most_value_bytes(*columns[i], literal_bytes);
  }
  return bytes;
}

}  // namespace millrace
