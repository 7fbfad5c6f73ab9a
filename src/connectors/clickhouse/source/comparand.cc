#include "connectors/clickhouse/source/comparand.h"

#include <absl/strings/str_cat.h>
#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "connectors/clickhouse/native/column_reader.h"
#include "connectors/clickhouse/sql_text.h"
#include "core/format_value.h"
#include "core/parse_value.h"

namespace millrace::clickhouse {
namespace {

using Literal = std::optional<std::string>;
using enum TypeKind;

std::string spell_decimal(Int128 unscaled, int scale) {
  Bytes text;
  format_decimal(unscaled, scale, text);
  return std::string(view(text));
}

std::string cast(std::string_view text, const ColumnType& type) {
  return absl::StrCat("CAST(", quote_literal(text), " AS ", type.name, ")");
}

// The unscaled value. Text counts only if it is spelled as an integer is.
std::optional<Int128> number_at(const Column& values, size_t row) {
  switch (values.type().width()) {
    case 1:
      return values.values<int8_t>()[row];
    case 2:
      return values.values<int16_t>()[row];
    case 4:
      return values.values<int32_t>()[row];
    case 8:
      return values.values<int64_t>()[row];
    case 16:
      return values.values<Int128>()[row];
    default: {
      Int128 number = 0;
      const bool parsed = parse_decimal(values.bytes(row), kMaxDecimalPrecision, 0, number) == Parsed::kOk;
      return parsed && spell_decimal(number, 0) == values.bytes(row) ? std::optional(number) : std::nullopt;
    }
  }
}

Literal number_literal(const ColumnType& stored, const Column& values, size_t row) {
  const std::optional<Int128> given = number_at(values, row);
  const int extra_digits = values.type().scale() - stored.scale;
  if (!given || (extra_digits > 0 && *given % kPowersOfTen[extra_digits] != 0)) {
    return std::nullopt;
  }
  const Int128 number = extra_digits > 0 ? *given / kPowersOfTen[extra_digits] : *given;
  std::string text = spell_decimal(number, stored.scale);
  if (stored.kind == kDecimal) {
    return fits_precision(number, std::min(stored.precision, kMaxDecimalPrecision)) ? Literal(cast(text, stored))
                                                                                    : std::nullopt;
  }
  if (number < 0 && !stored.is_signed) {
    return std::nullopt;
  }
  if (stored.width > sizeof(int64_t)) {
    return cast(text, stored);
  }
  const Int128 end = stored.kind == kBool ? 2 : Int128{1} << ((8 * stored.width) - (stored.is_signed ? 1 : 0));
  return number >= -end && number < end ? Literal(std::move(text)) : std::nullopt;
}

bool is_uuid_as_read(std::string_view text) {
  constexpr std::string_view kForm = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(text, kForm, [](char c, char form) {
    return form == '-' ? c == '-' : std::string_view("0123456789abcdef").contains(c);
  });
}

bool is_address_as_read(int family, const std::string& text) {
  in6_addr address{};
  std::array<char, INET6_ADDRSTRLEN> again{};
  return inet_pton(family, text.c_str(), &address) == 1 &&
         text == inet_ntop(family, &address, again.data(), again.size());
}

Literal text_literal(const ColumnType& stored, std::string text, bool is_text) {
  switch (stored.kind) {
    case kFixedString:
      if (is_text ? text.size() > stored.width || text.ends_with('\0') : text.size() != stored.width) {
        return std::nullopt;
      }
      text.resize(stored.width);
      return quote_literal(text);
    case kEnum:
      return std::ranges::contains(stored.enum_values, text, &EnumValue::name) ? Literal(quote_literal(text))
                                                                               : std::nullopt;
    case kUuid:
      return is_uuid_as_read(text) ? Literal(quote_literal(text)) : std::nullopt;
    case kIpv4:
    case kIpv6:
      return is_address_as_read(stored.kind == kIpv4 ? AF_INET : AF_INET6, text)
                 ? Literal(absl::StrCat("to", stored.name, "(", quote_literal(text), ")"))
                 : std::nullopt;
    default:
      return quote_literal(text);
  }
}

bool holds(DayRange range, int64_t day) { return day >= range.first && day <= range.last; }

Literal date_literal(const ColumnType& stored, int32_t day, const TypeTraits& traits) {
  if (!holds(stored.kind == kDate ? traits.date : traits.date32, day)) {
    return std::nullopt;
  }
  Bytes text;
  format_date(day, text);
  return stored.kind == kDate ? quote_literal(view(text)) : cast(view(text), stored);
}

Literal instant_literal(const ColumnType& stored, Timestamp instant, const TypeTraits& traits) {
  if (truncate_nanos(instant.nanos, stored.scale) != instant.nanos) {
    return std::nullopt;
  }
  if (stored.kind == kDateTime) {
    const bool fits = instant.seconds >= 0 && instant.seconds <= UINT32_MAX;
    return fits ? Literal(absl::StrCat("toDateTime(", instant.seconds, ")")) : std::nullopt;
  }
  const Int128 ticks =
      (instant.seconds * kPowersOfTen[stored.scale]) + (instant.nanos / kPowersOfTen[9 - stored.scale]);
  if (ticks != static_cast<int64_t>(ticks) || !holds(traits.date32, floor_div(instant.seconds, kSecondsPerDay))) {
    return std::nullopt;
  }
  Bytes text;
  format_timestamp(instant, stored.scale, text);
  return absl::StrCat("toDateTime64('", view(text), "', ", stored.scale, ", 'UTC')");
}

// The instants at which a zone's clocks show a time.
std::vector<int64_t> instants_of(int64_t wall, const TimeZone& zone) {
  std::vector<int64_t> instants;
  const int64_t later = wall + (2 * kSecondsPerDay);
  for (const int64_t instant : {zone.to_instant(wall), wall - (zone.to_wall(later) - later)}) {
    if (zone.to_wall(instant) == wall && !std::ranges::contains(instants, instant)) {
      instants.push_back(instant);
    }
  }
  return instants;
}

}  // namespace

Comparand::Comparand(std::string sql, const ColumnType& stored, Type declared, const WriterContext& context)
    : sql_(std::move(sql)),
      stored_(value_type(stored)),
      declared_(std::move(declared)),
      context_(context),
      likeness_(find_likeness(stored_, declared_)) {}

Comparand::Likeness Comparand::find_likeness(const ColumnType& stored, const Type& declared) {
  const auto order_if = [](bool condition) { return condition ? Likeness::kOrder : Likeness::kNone; };
  const bool is_exact_number =
      declared.is_integer() || declared.id() == TypeId::kDecimal || declared.id() == TypeId::kBoolean;
  switch (stored.kind) {
    case kInteger:
      return declared.is_text() && stored.width <= sizeof(int64_t) ? Likeness::kEquality : order_if(is_exact_number);
    case kBool:
    case kDecimal:
      return order_if(is_exact_number && declared.scale() >= stored.scale);
    case kString:
    case kFixedString:
      return order_if(declared.layout() == Layout::kBytes);
    case kEnum:
    case kUuid:
    case kIpv4:
    case kIpv6:
      return declared.is_text() ? Likeness::kEquality : Likeness::kNone;
    case kDate:
    case kDate32:
      return order_if(declared.id() == TypeId::kDate);
    case kDateTime:
    case kDateTime64:
      return order_if(declared.is_timestamp() && declared.precision() >= stored.scale);
    default:
      return Likeness::kNone;
  }
}

std::vector<std::string> Comparand::literals(const Column& values, size_t row) const {
  std::vector<std::string> found;
  const auto add = [&](Literal literal) {
    if (literal) {
      found.push_back(std::move(*literal));
    }
  };
  if (declared_.id() == TypeId::kTimestamp) {
    const Timestamp wall = values.values<Timestamp>()[row];
    for (const int64_t seconds : instants_of(wall.seconds, context_.zone)) {
      add(instant_literal(stored_, {.seconds = seconds, .nanos = wall.nanos}, context_.traits));
    }
  } else if (declared_.id() == TypeId::kTimestampLtz) {
    add(instant_literal(stored_, values.values<Timestamp>()[row], context_.traits));
  } else if (declared_.id() == TypeId::kDate) {
    add(date_literal(stored_, values.values<int32_t>()[row], context_.traits));
  } else if (declared_.layout() == Layout::kBytes && stored_.kind != kInteger) {
    add(text_literal(stored_, std::string(values.bytes(row)), declared_.is_text()));
  } else {
    add(number_literal(stored_, values, row));
  }
  return found;
}

}  // namespace millrace::clickhouse
