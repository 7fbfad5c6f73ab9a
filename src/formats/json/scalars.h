#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "core/scan_value.h"
#include "core/text/json_syntax.h"
#include "formats/json/target.h"

// Values of fixed width.
namespace millrace::json {

// Each store_ function reads a value where it lies, in a usual spelling. It returns the position after the value, or
// null if that is anything else: then the caller finds the value's extent and tries convert_scalar().

// Stores a number that is bare or in quotes.
template <typename T, bool kQuoted>
[[gnu::always_inline]] inline const char* store_number(Target& target, size_t row, const char* p) {
  constexpr bool kInteger = std::is_integral_v<T> && !std::is_same_v<T, Int128>;
  const char* first = kQuoted ? p + 1 : p;
  ScannedNumber number;  // Not const, or GCC keeps it in memory.
  number = kInteger ? scan_integer(PaddedText(), first) : scan_number(PaddedText(), first);
  const char after = *number.end;
  if (kQuoted ? after != '"' : (!is_json_number(p, number) || after == '.' || (after | 0x20) == 'e')) [[unlikely]] {
    return nullptr;
  }
  std::conditional_t<kInteger, int64_t, T> value = 0;
  bool converted = false;
  if constexpr (std::is_same_v<T, Int128>) {
    converted = convert_short(number, target.type().precision(), target.type().scale(), value);
  } else {
    converted = convert_short(number, value) && (!kInteger || static_cast<T>(value) == value);
  }
  if (!converted) [[unlikely]] {
    return nullptr;
  }
  target.store(row, static_cast<T>(value));
  return kQuoted ? number.end + 1 : number.end;
}

template <typename T>
[[gnu::always_inline]] inline const char* store_number(Target& target, size_t row, const char* p) {
  return *p == '"' ? store_number<T, true>(target, row, p) : store_number<T, false>(target, row, p);
}

[[gnu::always_inline]] inline const char* store_boolean(Target& target, size_t row, const char* p) {
  // Which of the two it is cannot be predicted, so it must not take a branch.
  static constexpr std::array kWords{word_of("false"), word_of("true")};
  const size_t value = *p == 't' ? 1 : 0;
  const size_t size = 5 - value;
  if (((PaddedText::word(p) ^ kWords[value]) << (64 - (8 * size))) != 0) [[unlikely]] {
    return nullptr;
  }
  target.store(row, static_cast<uint8_t>(value));
  return p + size;
}

// Moves a wall clock to UTC by the offset after it, such as +08:00.
Parsed scan_offset(const char*& p, Timestamp& value);

// Reads a date, time or timestamp from padded text, and stores it if `is_end` accepts where it stopped.
template <TypeId kId>
[[gnu::always_inline]] inline Parsed scan_temporal(Target& target, size_t row, const char*& p, TimeSyntax syntax,
                                                   auto is_end) {
  int32_t days = 0;
  Timestamp value;
  Parsed parsed = Parsed::kOk;
  if constexpr (kId == TypeId::kDate) {
    parsed = scan_date(PaddedText(), p, days);
  } else if constexpr (kId == TypeId::kTime) {
    parsed = scan_time(PaddedText(), p, TimeSyntax::kSql, value);
  } else {
    parsed = scan_timestamp(PaddedText(), p, syntax, value);
  }
  if (kId == TypeId::kTimestampLtz && parsed != Parsed::kMalformed) {
    if (*p == 'Z') {
      ++p;
    } else if (const Parsed offset = scan_offset(p, value); offset != Parsed::kOk) {
      return offset;
    }
  }
  if (!is_end(p) || parsed != Parsed::kOk) [[unlikely]] {
    return is_end(p) ? parsed : Parsed::kMalformed;
  }
  if (value.nanos != 0) {
    value.nanos = truncate_nanos(value.nanos, target.type().precision());
  }
  if constexpr (kId == TypeId::kDate) {
    target.store(row, days);
  } else if constexpr (kId == TypeId::kTime) {
    target.store(row, (value.seconds * kNanosPerSecond) + value.nanos);
  } else {
    target.store(row, value);
  }
  return Parsed::kOk;
}

template <TypeId kId>
[[gnu::always_inline]] inline const char* store_temporal(Target& target, size_t row, const char* p, TimeSyntax syntax) {
  const auto is_quote = [](const char* at) { return *at == '"'; };
  return is_quote(p++) && scan_temporal<kId>(target, row, p, syntax, is_quote) == Parsed::kOk ? p + 1 : nullptr;
}

// Stores any spelling of a value of fixed width or of base64 bytes. `text` is a bare token or the text of a string.
Parsed convert_scalar(Target& target, size_t row, std::string_view text, bool quoted, TimeSyntax syntax);

// What to say after a value that the type does not take, such as "is not an INT: expected a whole number".
std::string explain_mismatch(const Type& type, std::string_view text, Parsed parsed, TimeSyntax syntax);

}  // namespace millrace::json
