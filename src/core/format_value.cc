#include "core/format_value.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/find_byte.h"
#include "core/text/utf8.h"

namespace millrace {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr size_t kShownBytes = 80;

constexpr auto kDigitPairs = [] {
  std::array<char, 200> pairs{};
  for (size_t i = 0; i < 100; ++i) {
    pairs[2 * i] = static_cast<char>('0' + (i / 10));
    pairs[(2 * i) + 1] = static_cast<char>('0' + (i % 10));
  }
  return pairs;
}();

// Writes the last `digits` digits.
[[gnu::always_inline]] inline void write_digits(uint64_t value, size_t digits, char* start) {
  for (; digits >= 2; digits -= 2, value /= 100) {
    std::memcpy(start + digits - 2, &kDigitPairs[2 * (value % 100)], 2);
  }
  if (digits == 1) {
    *start = static_cast<char>('0' + (value % 10));
  }
}

void format_padded(uint64_t value, size_t digits, Bytes& out) { write_digits(value, digits, out.extend(digits)); }

// Most doubles were written by someone, with few places. A double stands for at most one number of 15 digits, so if
// that of eight places gives it back, those are its shortest digits. Requires a magnitude below 10^7.
bool format_with_few_places(double value, Bytes& out) {
  constexpr size_t kPlaces = 8;
  constexpr uint64_t kUnit = 100'000'000;
  const auto units = static_cast<int64_t>((std::abs(value) * kUnit) + 0.5);  // NOLINT(bugprone-incorrect-roundings)
  if (static_cast<double>(units) / kUnit != std::abs(value)) {
    return false;
  }
  if (std::signbit(value)) {
    out.push_back('-');
  }
  format_integer(static_cast<int64_t>(units / kUnit), out);
  char* point = out.extend(1 + kPlaces);
  *point = '.';
  write_digits(units % kUnit, kPlaces, point + 1);
  size_t places = kPlaces;
  while (places > 1 && point[places] == '0') {
    --places;
  }
  out.resize(out.size() - (kPlaces - places));
  return true;
}

Chunk is_control(Chunk chunk) { return (chunk >= 0) & (chunk < ' '); }

void format_hex(char byte, Bytes& out) {
  out.push_back(kHexDigits[static_cast<unsigned char>(byte) >> 4]);
  out.push_back(kHexDigits[byte & 0xF]);
}

template <typename T>
void format_any_floating(T value, Bytes& out) {
  if (!std::isfinite(value)) {
    const std::string_view infinity = value > 0 ? "Infinity" : "-Infinity";
    append(out, std::isnan(value) ? "NaN" : infinity);
    return;
  }
  std::array<char, 40> buffer{};
  const auto print = [&](auto... format) {
    return std::string_view(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, format...).ptr);
  };
  if (value == 0 || (std::abs(value) >= static_cast<T>(1e-3) && std::abs(value) < static_cast<T>(1e7))) {
    if (std::is_same_v<T, double> && format_with_few_places(value, out)) {
      return;
    }
    const std::string_view text = print(std::chars_format::fixed);
    append(out, text);
    append(out, text.contains('.') ? "" : ".0");
    return;
  }
  std::string_view text = print(std::chars_format::scientific);
  if (!text.contains('.')) {
    text = print(std::chars_format::scientific, 1);  // Java writes two digits at least, and the closest two.
  }
  const size_t mark = text.find('e');
  int exponent = 0;
  std::from_chars(text.begin() + mark + 2, text.end(), exponent);
  append(out, text.substr(0, mark));
  out.push_back('E');
  format_integer(text[mark + 1] == '-' ? -exponent : exponent, out);
}

// Writes the sign, and gives the rest.
int64_t format_interval_sign(int64_t value, Bytes& out) {
  out.push_back(value < 0 ? '-' : '+');
  return std::abs(std::max(value, -INT64_MAX));
}

void format_nested(const Column& column, size_t row, const TimeZone& zone, Bytes& out) {
  const bool is_row = column.type().id() == TypeId::kRow;
  const bool is_array = column.type().id() == TypeId::kArray;
  const std::string_view list_brackets = is_array ? "[]" : "{}";
  const std::string_view brackets = is_row ? "()" : list_brackets;
  const size_t first = is_row ? 0 : column.offsets()[row];
  const size_t end = is_row ? column.child_count() : column.offsets()[row + 1];
  out.push_back(brackets.front());
  for (size_t item = first; item < end; ++item) {
    append(out, item == first ? "" : ", ");
    if (column.type().alias() == Alias::kStructured) {
      append(out, column.type().fields()[item].name);
      out.push_back('=');
    }
    format_value(column.child(is_row ? item : 0), is_row ? row : item, zone, out);
    if (!is_row && !is_array) {
      out.push_back('=');
      format_value(column.child(1), item, zone, out);
    }
  }
  out.push_back(brackets.back());
}

// The text's first kShownBytes, cut between characters.
std::string_view head(std::string_view text) {
  size_t size = std::min(text.size(), kShownBytes);
  for (int back = 0; back < 3 && size < text.size() && (text[size] & 0xC0) == 0x80; ++back) {
    --size;
  }
  return text.substr(0, size);
}

}  // namespace

void format_integer(int64_t value, Bytes& out) {
  constexpr size_t kMostDigits = 20;
  char* start = out.extend(kMostDigits);
  out.resize(std::to_chars(start, start + kMostDigits, value).ptr - out.data());
}

void format_floating(double value, Bytes& out) { format_any_floating(value, out); }
void format_floating(float value, Bytes& out) { format_any_floating(value, out); }

void format_decimal(Int128 unscaled, int scale, Bytes& out) {
  const UInt128 magnitude = unscaled < 0 ? -static_cast<UInt128>(unscaled) : unscaled;
  if (magnitude <= INT64_MAX && scale <= std::numeric_limits<int64_t>::digits10) [[likely]] {
    const auto small = static_cast<uint64_t>(magnitude);
    const auto unit = static_cast<uint64_t>(kPowersOfTen[scale]);
    if (unscaled < 0) {
      out.push_back('-');
    }
    format_integer(static_cast<int64_t>(small / unit), out);
    if (scale > 0) {
      out.push_back('.');
      format_padded(small % unit, scale, out);
    }
    return;
  }
  std::array<char, 40> buffer{};
  const std::string_view digits(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), magnitude).ptr);
  const size_t fraction_digits = std::min<size_t>(digits.size(), scale);
  append(out, unscaled < 0 ? "-" : "");
  append(out, digits.size() > fraction_digits ? digits.substr(0, digits.size() - fraction_digits) : "0");
  if (scale > 0) {
    out.push_back('.');
    out.append_copies(scale - fraction_digits, '0');
    append(out, digits.substr(digits.size() - fraction_digits));
  }
}

void format_date(int32_t days, Bytes& out) {
  const CivilDate date = to_civil(days);
  if (date.year >= 0 && date.year <= 9999) {
    write_digits(date.year, 4, out.extend(4));
  } else {
    format_integer(date.year, out);  // An instant at the edge of the range, seen from another zone.
  }
  char* rest = out.extend(6);
  rest[0] = rest[3] = '-';
  write_digits(date.month, 2, rest + 1);
  write_digits(date.day, 2, rest + 4);
}

void format_time(int64_t nanos, int precision, Bytes& out) {
  const int64_t seconds = nanos / kNanosPerSecond;
  char* clock = out.extend(8);
  clock[2] = clock[5] = ':';
  write_digits(seconds / 3600, 2, clock);
  write_digits(seconds / 60 % 60, 2, clock + 3);
  write_digits(seconds % 60, 2, clock + 6);
  if (precision > 0) {
    out.push_back('.');
    format_padded(static_cast<uint32_t>(nanos % kNanosPerSecond) / static_cast<uint32_t>(kPowersOfTen[9 - precision]),
                  precision, out);
  }
}

void format_timestamp(Timestamp value, int precision, Bytes& out) {
  format_date(static_cast<int32_t>(floor_div(value.seconds, kSecondsPerDay)), out);
  out.push_back(' ');
  format_time((floor_mod(value.seconds, kSecondsPerDay) * kNanosPerSecond) + value.nanos, precision, out);
}

void format_value(const Column& column, size_t row, const TimeZone& zone, Bytes& out) {
  const Type& type = column.type();
  switch (column.is_null(row) ? TypeId::kNull : type.id()) {
    case TypeId::kNull:
      append(out, "NULL");
      break;
    case TypeId::kBoolean:
      append(out, column.values<uint8_t>()[row] != 0 ? "TRUE" : "FALSE");
      break;
    case TypeId::kTinyInt:
      format_integer(column.values<int8_t>()[row], out);
      break;
    case TypeId::kSmallInt:
      format_integer(column.values<int16_t>()[row], out);
      break;
    case TypeId::kInt:
      format_integer(column.values<int32_t>()[row], out);
      break;
    case TypeId::kBigInt:
      format_integer(column.values<int64_t>()[row], out);
      break;
    case TypeId::kFloat:
      format_floating(column.values<float>()[row], out);
      break;
    case TypeId::kDouble:
      format_floating(column.values<double>()[row], out);
      break;
    case TypeId::kDecimal:
      format_decimal(column.values<Int128>()[row], type.scale(), out);
      break;
    case TypeId::kChar:
    case TypeId::kVarchar:
      append(out, column.bytes(row));
      break;
    case TypeId::kBinary:
    case TypeId::kVarbinary:
      append(out, "x'");
      for (const char byte : column.bytes(row)) {
        format_hex(byte, out);
      }
      out.push_back('\'');
      break;
    case TypeId::kDate:
      format_date(column.values<int32_t>()[row], out);
      break;
    case TypeId::kTime:
      format_time(column.values<int64_t>()[row], type.precision(), out);
      break;
    case TypeId::kTimestamp:
      format_timestamp(column.values<Timestamp>()[row], type.precision(), out);
      break;
    case TypeId::kTimestampLtz: {
      const Timestamp instant = column.values<Timestamp>()[row];
      format_timestamp({.seconds = zone.to_wall(instant.seconds), .nanos = instant.nanos}, type.precision(), out);
      break;
    }
    case TypeId::kIntervalYearMonth: {
      const int64_t months = format_interval_sign(column.values<int32_t>()[row], out);
      format_integer(months / 12, out);
      out.push_back('-');
      format_padded(months % 12, 2, out);
      break;
    }
    case TypeId::kIntervalDayTime: {
      constexpr int64_t kMillisPerDay = kSecondsPerDay * 1000;
      const int64_t millis = format_interval_sign(column.values<int64_t>()[row], out);
      format_integer(millis / kMillisPerDay, out);
      out.push_back(' ');
      format_time(millis % kMillisPerDay * 1'000'000, 3, out);
      break;
    }
    case TypeId::kArray:
    case TypeId::kMap:
    case TypeId::kMultiset:
    case TypeId::kRow:
      format_nested(column, row, zone, out);
      break;
  }
}

std::string show_value(const Column& column, size_t row) {
  Bytes text;
  format_value(column, row, TimeZone(), text);
  const std::string quoted = quote(view(text));
  return column.type().is_text() && !column.is_null(row) ? quoted : quoted.substr(1, quoted.size() - 2);
}

std::string escape_controls(std::string_view text) {
  const bool valid = find_byte(text, 0, [](Chunk chunk) { return chunk < 0; }) == text.size() || is_utf8(text);
  if (valid && find_byte(text, 0, [](Chunk chunk) { return is_control(chunk) | (chunk == 0x7F); }) == text.size()) {
    return std::string(text);
  }
  std::string escaped;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7F || (byte >= 0x80 && !valid)) {
      escaped += absl::CHexEscape(std::string_view(&c, 1));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

std::string quote(std::string_view text) {
  const std::string_view shown = head(text);
  return absl::StrCat("'", escape_controls(shown), shown.size() < text.size() ? "...'" : "'");
}

std::string with_commas(uint64_t count) {
  return count < 1000 ? absl::StrCat(count)
                      : absl::StrCat(with_commas(count / 1000), ",", absl::Dec(count % 1000, absl::kZeroPad3));
}

std::string count_of(uint64_t count, std::string_view noun) {
  return absl::StrCat(with_commas(count), " ", noun, count == 1 ? "" : "s");
}

void format_json_string(std::string_view text, Bytes& out) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  out.push_back('"');
  for (size_t at = 0; at < text.size();) {
    const size_t stop =
        find_byte(text, at, [](Chunk chunk) { return is_control(chunk) | (chunk == '"') | (chunk == '\\'); });
    append(out, text.substr(at, stop - at));
    if (stop == text.size()) {
      break;
    }
    const char c = text[stop];
    at = stop + 1;
    if (const auto* known = std::ranges::find(kEscaped, c); known != kEscaped.end()) {
      out.push_back('\\');
      out.push_back(kLetters[known - kEscaped.begin()]);
    } else {
      append(out, c < 16 ? "\\u000" : "\\u001");
      out.push_back("0123456789ABCDEF"[c % 16]);  // Upper case, as Flink writes it.
    }
  }
  out.push_back('"');
}

}  // namespace millrace
