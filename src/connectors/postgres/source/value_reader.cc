#include "connectors/postgres/source/value_reader.h"

#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>

#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <utility>

#include "core/decimal.h"
#include "core/parse_value.h"
#include "core/text/utf8.h"

namespace millrace::postgres {
namespace {

constexpr size_t kDateLength = 10;
constexpr int kFirstWithShortestFloats = 120'000;

Type innermost(const Type& type) { return type.id() == TypeId::kArray ? innermost(type.child(0)) : type; }

template <typename T>
bool read_integer(const ValueReader& /*reader*/, std::string_view text, Column& out) {
  int64_t value = 0;
  const bool fits = parse_whole_number(text, value) && std::in_range<T>(value);
  out.append(static_cast<T>(value));
  return fits;
}

bool read_fixed(const ValueReader& /*reader*/, std::string_view text, Column& out) {
  out.nulls().push_back(0);
  return parse_fixed(text, out.type(), TimeSyntax::kSql, out.data().extend(out.type().width())) == Parsed::kOk;
}

bool read_boolean(const ValueReader& reader, std::string_view text, Column& out) {
  if (text != "t" && text != "f") {
    return read_fixed(reader, text, out);
  }
  out.append<uint8_t>(text == "t" ? 1 : 0);
  return true;
}

bool read_bytes(const ValueReader& /*reader*/, std::string_view text, Column& out) {
  out.append_bytes(text);
  return true;
}

bool read_checked_text(const ValueReader& /*reader*/, std::string_view text, Column& out) {
  out.append_bytes(text);
  return is_utf8(text);
}

bool read_hex(const ValueReader& /*reader*/, std::string_view text, Column& out) {
  std::string bytes;
  const bool valid = absl::ConsumePrefix(&text, "\\x") && absl::HexStringToBytes(text, &bytes);
  out.append_bytes(bytes);
  return valid;
}

// Takes "..." from the start of the text.
bool take_quoted(std::string_view& text, std::string& value) {
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] == '"') {
      text.remove_prefix(i + 1);
      return true;
    }
    i += text[i] == '\\' ? 1 : 0;
    value += text[i];
  }
  return false;
}

}  // namespace

bool parse_whole_number(std::string_view text, int64_t& value) {
  if (parse_integer(text, value) == Parsed::kOk) [[likely]] {
    return true;
  }
  // Such as 12.00, a float's 1e+06, or GaussDB's .00.
  constexpr int kMostDigits = 19;
  Int128 unscaled = 0;
  if (parse_decimal(text, kMaxDecimalPrecision, kMostDigits, unscaled) != Parsed::kOk) {
    return false;
  }
  const std::string_view digits = text.substr(0, text.find_first_of("eE"));
  const size_t first = digits.find_first_of("123456789");
  const bool was_rounded =
      first != std::string_view::npos && (unscaled == 0 || digits.find_last_of("123456789") - first >= kMostDigits);
  value = static_cast<int64_t>(unscaled / kPowersOfTen[kMostDigits]);
  return !was_rounded && value * kPowersOfTen[kMostDigits] == unscaled;
}

bool is_integer(TypeKind kind) { return kind >= TypeKind::kInt1 && kind <= TypeKind::kInt8; }
bool is_number(TypeKind kind) { return kind >= TypeKind::kInt1 && kind <= TypeKind::kNumeric; }
bool is_varying_text(TypeKind kind) { return kind >= TypeKind::kText && kind <= TypeKind::kNvarchar; }
bool is_moment(TypeKind kind) {
  return kind == TypeKind::kDate || kind == TypeKind::kTimestamp || kind == TypeKind::kTimestampTz;
}

bool ValueReader::can_read(const ColumnType& stored, const Type& declared) {
  if (declared.is_text()) {
    return true;
  }
  // Boxes alone are not separated by commas.
  if (stored.is_array != (declared.id() == TypeId::kArray) || stored.name == "box[]") {
    return false;
  }
  const Type type = innermost(declared);
  const TypeKind kind = stored.kind;
  const bool may_be_anything = is_varying_text(kind) || kind == TypeKind::kOther;
  if (type.is_timestamp() || type.id() == TypeId::kDate) {
    return may_be_anything || is_moment(kind);
  }
  if (type.id() == TypeId::kBoolean) {
    return may_be_anything || kind == TypeKind::kBool || is_integer(kind);
  }
  return type.is_text() || (type.is_numeric() && (may_be_anything || is_number(kind))) ||
         (type.id() == TypeId::kTime && (may_be_anything || kind == TypeKind::kTime)) ||
         (type.is_binary() && (is_varying_text(kind) || kind == TypeKind::kBytea));
}

// Older servers and GaussDB spell the real 0.1 as 0.100000001, which is another value in any other type.
template <typename Float>
bool ValueReader::read_shortest(const ValueReader& self, std::string_view text, Column& out) {
  std::array<char, 32> shortest{};
  if (Float value = 0; parse_floating(text, value) == Parsed::kOk && std::isfinite(value)) {
    text = {
        shortest.data(),
        std::to_chars(shortest.data(), shortest.data() + shortest.size(), value, std::chars_format::scientific).ptr};
  }
  return self.read_exact_(self, text, out);
}

ValueReader::ValueReader(const ColumnType& stored, const Type& declared, TimeZone zone, const ServerInfo& server)
    : kind_(stored.kind),
      zone_(std::move(zone)),
      // A database without an encoding holds any bytes.
      read_exact_(choose(innermost(declared), server.encoding != "SQL_ASCII")),
      read_scalar_(read_exact_) {
  const Type type = innermost(declared);
  if (!server.is_postgres(kFirstWithShortestFloats) && type.is_numeric()) {
    if (kind_ == TypeKind::kFloat4 && type.id() != TypeId::kFloat) {
      read_scalar_ = read_shortest<float>;
    } else if (kind_ == TypeKind::kFloat8 && type.id() != TypeId::kDouble) {
      read_scalar_ = read_shortest<double>;
    }
  }
  read_ = read_scalar_;
  if (declared.id() == TypeId::kArray) {
    read_ = [](const ValueReader& self, std::string_view text, Column& out) {
      if (text.starts_with('[')) {  // Bounds such as [0:1]= come first if the array does not count from 1.
        text.remove_prefix(text.find('=') + 1);
      }
      return self.read_array(text, out) && text.empty();
    };
  }
}

ValueReader::Read ValueReader::choose(const Type& declared, bool trusts_utf8) const {
  switch (declared.id()) {
    case TypeId::kBoolean:
      return read_boolean;
    case TypeId::kTinyInt:
      return read_integer<int8_t>;
    case TypeId::kSmallInt:
      return read_integer<int16_t>;
    case TypeId::kInt:
      return read_integer<int32_t>;
    case TypeId::kBigInt:
      return read_integer<int64_t>;
    case TypeId::kChar:
    case TypeId::kVarchar:
      return trusts_utf8 ? read_bytes : read_checked_text;
    case TypeId::kBinary:
    case TypeId::kVarbinary:
      return kind_ == TypeKind::kBytea ? read_hex : read_bytes;
    case TypeId::kDate:
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return [](const ValueReader& self, std::string_view text, Column& out) { return self.read_moment(text, out); };
    default:
      return read_fixed;
  }
}

bool ValueReader::read_moment(std::string_view text, Column& out) const {
  const bool is_instant = kind_ == TypeKind::kTimestampTz && absl::ConsumeSuffix(&text, "+00");
  Timestamp value;
  if (text.size() == kDateLength) {
    int32_t days = 0;
    if (parse_date(text, TimeSyntax::kSql, days) != Parsed::kOk) {
      return false;
    }
    value.seconds = days * kSecondsPerDay;
  } else if (parse_timestamp(text, TimeSyntax::kSql, value) != Parsed::kOk) {
    return false;
  }
  const Type& type = out.type();
  if (is_instant != (type.id() == TypeId::kTimestampLtz)) {
    value.seconds = is_instant ? zone_.to_wall(value.seconds) : zone_.to_instant(value.seconds);
  }
  if (type.id() == TypeId::kDate) {  // In Oracle mode a DATE column is a timestamp.
    out.append(static_cast<int32_t>(value.seconds / kSecondsPerDay));
    return value.in_range() && value.seconds % kSecondsPerDay == 0 && value.nanos == 0;
  }
  value.nanos = truncate_nanos(value.nanos, type.precision());
  out.append(value);
  return value.in_range();
}

// These take what they read from the start of the text. They go no deeper than the declared type.
bool ValueReader::read_array(std::string_view& text, Column& out) const {
  if (!absl::ConsumePrefix(&text, "{")) {
    return false;
  }
  Column& elements = out.child(0);
  const bool nested = elements.type().id() == TypeId::kArray;
  for (bool first = true; !absl::ConsumePrefix(&text, "}"); first = false) {
    if (!(first || absl::ConsumePrefix(&text, ",")) ||
        !(nested ? read_array(text, elements) : read_element(text, elements))) {
      return false;
    }
  }
  out.finish_nested();
  return true;
}

bool ValueReader::read_element(std::string_view& text, Column& out) const {
  if (text.starts_with('"')) {
    std::string value;
    return take_quoted(text, value) && read_scalar_(*this, value, out);
  }
  const std::string_view value = text.substr(0, text.find_first_of(",{}"));
  text.remove_prefix(value.size());
  if (value == "NULL") {
    out.append_null();
    return out.type().nullable();
  }
  return !value.empty() && read_scalar_(*this, value, out);
}

}  // namespace millrace::postgres
