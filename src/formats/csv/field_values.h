#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "core/column.h"
#include "core/scan_value.h"

// The text of a field as a value that is not nested.
namespace millrace::csv {

// Appends any spelling of a value of fixed width or of base64 bytes. Appends nothing unless it gives kOk.
Parsed append_scalar(Column& column, std::string_view text);

// What to say of a text that append_scalar() has refused, such as "'x' cannot be read as INT: expected a whole number".
std::string explain_mismatch(const Type& type, std::string_view text, Parsed parsed);

// The next four take text that is padded as FieldScanner's is, in its usual spelling. They return false for any other.

template <typename T>
[[gnu::always_inline]] inline bool append_usual_integer(Column& column, std::string_view text) {
  ScannedNumber number;  // Not const, or GCC keeps it in memory.
  number = scan_integer(PaddedText(), text.begin());
  int64_t value = 0;
  if (number.end != text.end() || !convert_short(number, value) || static_cast<T>(value) != value) [[unlikely]] {
    return false;
  }
  column.append(static_cast<T>(value));
  return true;
}

template <typename T>
[[gnu::always_inline]] inline bool append_usual_number(Column& column, std::string_view text, auto... size) {
  ScannedNumber number;
  number = scan_number(PaddedText(), text.begin());
  T value = 0;
  if (number.end != text.end() || !convert_short(number, size..., value)) [[unlikely]] {
    return false;
  }
  column.append(value);
  return true;
}

[[gnu::always_inline]] inline bool append_usual_timestamp(Column& column, std::string_view text) {
  const char* p = text.begin();
  Timestamp value;
  if (scan_timestamp(PaddedText(), p, TimeSyntax::kSql, value) != Parsed::kOk || p != text.end()) [[unlikely]] {
    return false;
  }
  value.nanos = truncate_nanos(value.nanos, column.type().precision());
  column.append(value);
  return true;
}

[[gnu::always_inline]] inline bool append_usual(Column& column, std::string_view text) {
  switch (column.type().id()) {
    case TypeId::kChar:
    case TypeId::kVarchar:
      append_padded(column.data(), text);
      column.finish_bytes();
      return true;
    case TypeId::kInt:
      return append_usual_integer<int32_t>(column, text);
    case TypeId::kBigInt:
      return append_usual_integer<int64_t>(column, text);
    case TypeId::kDouble:
      return append_usual_number<double>(column, text);
    case TypeId::kDecimal:
      return append_usual_number<Int128>(column, text, column.type().precision(), column.type().scale());
    case TypeId::kTimestamp:
      return append_usual_timestamp(column, text);
    default:
      return false;
  }
}

}  // namespace millrace::csv
