#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "connectors/postgres/sink/value_writer.h"
#include "connectors/postgres/source/value_reader.h"
#include "core/format_value.h"
#include "core/parse_value.h"

namespace millrace::postgres {
namespace {

struct Range {
  int64_t min = 0;
  int64_t max = 0;
};

template <typename T>
constexpr Range kRangeOf{.min = std::numeric_limits<T>::min(), .max = std::numeric_limits<T>::max()};

Range range_of(TypeKind kind) {
  switch (kind) {
    case TypeKind::kBool:
      return {.min = 0, .max = 1};
    case TypeKind::kInt1:
      return kRangeOf<uint8_t>;
    case TypeKind::kSignedInt1:
      return kRangeOf<int8_t>;
    case TypeKind::kInt2:
      return kRangeOf<int16_t>;
    case TypeKind::kInt4:
      return kRangeOf<int32_t>;
    default:
      return kRangeOf<int64_t>;
  }
}

// For a column of integers or booleans.
int64_t integer_at(const Column& column, size_t row) {
  switch (column.type().id()) {
    case TypeId::kBigInt:
      return column.values<int64_t>()[row];
    case TypeId::kInt:
      return column.values<int32_t>()[row];
    case TypeId::kSmallInt:
      return column.values<int16_t>()[row];
    default:
      return column.values<int8_t>()[row];
  }
}

// For a column of decimals or integers, in its own scale.
Int128 unscaled_at(const Column& column, size_t row) {
  return column.type().id() == TypeId::kDecimal ? column.values<Int128>()[row] : integer_at(column, row);
}

double floating_at(const Column& column, size_t row) {
  return column.type().id() == TypeId::kFloat ? column.values<float>()[row] : column.values<double>()[row];
}

template <typename Write>
ValueWriter checked(Write write) {
  return {.write = std::move(write), .plain = true};
}

template <typename Integer>
Problem write_within(Integer value, Range range, Bytes& out) {
  format_integer(static_cast<int64_t>(value), out);
  return value >= range.min && value <= range.max ? kFits : kDoesNotFit;
}

ValueWriter to_integer(const Type& from, Range range) {
  if (from.is_floating()) {
    return checked([range](const Column& column, size_t row, Bytes& out) {
      const double value = floating_at(column, row);
      if (!(std::abs(value) <= 0x1p63)) {
        return kDoesNotFit;
      }
      return value == std::trunc(value) ? write_within(static_cast<Int128>(value), range, out) : "it has a fraction";
    });
  }
  if (from.id() == TypeId::kDecimal) {
    return checked([range, scale = from.scale()](const Column& column, size_t row, Bytes& out) {
      const std::optional<Int128> whole = rescale(unscaled_at(column, row), scale, kMaxDecimalPrecision, 0);
      return whole ? write_within(*whole, range, out) : kDoesNotFit;
    });
  }
  ValueWriter writer = checked([range](const Column& column, size_t row, Bytes& out) {
    return write_within(integer_at(column, row), range, out);
  });
  writer.always_fits = range.min < 0 && range.max >= INT64_MAX >> (64 - (8 * from.width()));
  return writer;
}

ValueWriter to_floating(const Type& from, TypeKind kind) {
  if (!from.is_floating() || (from.id() == TypeId::kFloat) == (kind == TypeKind::kFloat4)) {
    return make_plain_writer();
  }
  return checked([kind](const Column& column, size_t row, Bytes& out) {
    const double value = floating_at(column, row);
    if (kind == TypeKind::kFloat8) {
      format_floating(value, out);
      return kFits;
    }
    const auto narrow = static_cast<float>(value);
    format_floating(narrow, out);
    return std::isinf(narrow) == std::isinf(value) && (narrow == 0) == (value == 0) ? kFits : kDoesNotFit;
  });
}

ValueWriter to_numeric(const Type& from, const ColumnType& to) {
  const int precision = to.precision().value_or(0);
  const int scale = precision > 0 ? to.scale() : 0;
  if (precision > 0 && from.is_floating()) {
    return checked(
        [limit = std::pow(10.0, precision - scale), zone = TimeZone()](const Column& column, size_t row, Bytes& out) {
          format_value(column, row, zone, out);
          return std::abs(floating_at(column, row)) >= limit ? kDoesNotFit : kFits;
        });
  }
  // The server judges the columns that no DECIMAL can describe.
  if (precision == 0 || precision > kMaxDecimalPrecision || scale < 0 || scale > precision) {
    return make_plain_writer();
  }
  return checked([=, from_scale = from.scale()](const Column& column, size_t row, Bytes& out) {
    const Int128 value = unscaled_at(column, row);
    format_decimal(value, from_scale, out);  // The server rounds.
    return rescale(value, from_scale, precision, scale) ? kFits : kDoesNotFit;
  });
}

// The server reads no exponent in an amount of money.
Problem write_money(const Column& column, size_t row, Bytes& out) {
  std::array<char, 400> text{};  // Holds any double.
  const double value = floating_at(column, row);
  const char* end = std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed).ptr;
  append(out, std::string_view(text.data(), end));
  return std::isfinite(value) ? kFits : kDoesNotFit;
}

}  // namespace

ValueWriter make_numeral_writer(const ColumnType& to) {
  return checked([kind = to.kind](const Column& column, size_t row, Bytes& out) {
    const std::string_view text = trim(column.bytes(row));
    if (is_integer(kind)) {
      int64_t value = 0;
      return parse_integer(text, value) == Parsed::kOk ? write_within(value, range_of(kind), out) : kDoesNotFit;
    }
    append(out, text);
    double value = 0;
    const bool is_numeral = parse_floating(text, value) != Parsed::kMalformed;
    return is_numeral && !(kind == TypeKind::kNumeric && text.ends_with("Infinity")) ? kFits : kDoesNotFit;
  });
}

std::optional<ValueWriter> make_number_writer(const Type& from, const ColumnType& to) {
  const bool is_boolean = from.id() == TypeId::kBoolean;
  switch (to.kind) {
    case TypeKind::kBool:
      return is_boolean || from.is_integer() ? std::optional(to_integer(from, range_of(to.kind))) : std::nullopt;
    case TypeKind::kInt1:
    case TypeKind::kSignedInt1:
    case TypeKind::kInt2:
    case TypeKind::kInt4:
    case TypeKind::kInt8:
      return is_boolean || from.is_numeric() ? std::optional(to_integer(from, range_of(to.kind))) : std::nullopt;
    case TypeKind::kFloat4:
    case TypeKind::kFloat8:
      return from.is_numeric() ? std::optional(to_floating(from, to.kind)) : std::nullopt;
    case TypeKind::kNumeric:
      return from.is_numeric() ? std::optional(to_numeric(from, to)) : std::nullopt;
    default:
      return to.is_builtin("money") && from.is_floating() ? std::optional(checked(write_money)) : std::nullopt;
  }
}

}  // namespace millrace::postgres
