#include "planner/binding/literals.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/format_value.h"
#include "core/parse_value.h"
#include "functions/function_registry.h"

namespace millrace {
namespace {

int digits_after_point(std::string_view text) {
  const size_t point = text.find('.');
  return point == std::string_view::npos ? 0 : static_cast<int>(text.size() - point - 1);
}

Expression decimal_literal(const sql::Expr& syntax) {
  std::string_view whole = absl::StripPrefix(syntax.text, "-");
  whole = whole.substr(0, whole.find('.'));

  const int scale = digits_after_point(syntax.text);
  // As in Flink, leading zeros count.
  const int precision = std::min(static_cast<int>(whole.size()) + scale, kMaxDecimalPrecision);
  Int128 unscaled = 0;
  if (scale > precision || parse_decimal(syntax.text, precision, scale, unscaled) != Parsed::kOk) {
    throw_invalid(absl::StrCat("a number has at most ", kMaxDecimalPrecision,
                               " digits; add an exponent such as E0 to "
                               "make it a DOUBLE"),
                  syntax.span);
  }
  return fixed_literal(Type::decimal(precision, scale), unscaled);
}

void require_parsed(Parsed parsed, const sql::Expr& syntax, std::string_view example) {
  // CAST takes a lone year; a literal has the whole date.
  const bool lacks_parts = std::ranges::count(syntax.text, '-') != std::ranges::count(example, '-');
  if (parsed == Parsed::kOutOfRange) {
    throw_invalid(absl::StrCat(quote(syntax.text), " is not in the calendar"), syntax.span);
  }
  if (parsed != Parsed::kOk || digits_after_point(syntax.text) > 9 || lacks_parts) {
    throw_invalid(absl::StrCat(quote(syntax.text), " is not written like ", example), syntax.span);
  }
}

struct IntervalUnit {
  std::string_view name;
  int64_t size;    // In months or milliseconds.
  char separator;  // What precedes it after the unit above it; none if it only leads.
};

constexpr IntervalUnit kIntervalUnits[] = {
    {"QUARTER", 3, 0},      {"YEAR", 12, 0},          {"MONTH", 1, '-'},       {"WEEK", 604'800'000, 0},
    {"DAY", 86'400'000, 0}, {"HOUR", 3'600'000, ' '}, {"MINUTE", 60'000, ':'}, {"SECOND", 1000, ':'},
};
constexpr const IntervalUnit* kFirstDayTimeUnit = &kIntervalUnits[3];

// The units from the leading one to the last.
std::span<const IntervalUnit> interval_units(const sql::Names& names) {
  const auto* first = std::ranges::find(kIntervalUnits, names.front().text, &IntervalUnit::name);
  const auto* last = std::ranges::find(kIntervalUnits, names.back().text, &IntervalUnit::name);
  if (last == std::end(kIntervalUnits) || first > last || (first == last && names.size() > 1) ||
      std::ranges::contains(first + 1, last + 1, '\0', &IntervalUnit::separator)) {
    throw_invalid(
        "an interval is in YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE or SECOND, or in a range within "
        "YEAR TO MONTH or DAY TO SECOND",
        names.front().span);
  }
  return {first, last + 1};
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<Int128> parse_interval(std::string_view text, std::span<const IntervalUnit> units) {
  const bool negative = absl::ConsumePrefix(&text, "-");
  if (!negative) {
    absl::ConsumePrefix(&text, "+");
  }
  Int128 total = 0;
  for (size_t i = 0; i < units.size(); ++i) {
    int64_t count = 0;
    if ((i > 0 && !absl::ConsumePrefix(&text, {&units[i].separator, 1})) ||
        parse_integer(take_digits(text), count) != Parsed::kOk ||
        (i > 0 && count >= units[i - 1].size / units[i].size)) {
      return std::nullopt;
    }
    total += Int128{count} * units[i].size;
  }
  if (units.back().name == "SECOND" && absl::ConsumePrefix(&text, ".")) {
    int64_t weight = 100;
    for (const char digit : take_digits(text)) {
      total += (digit - '0') * weight;
      weight /= 10;
    }
  }
  return text.empty() ? std::optional(negative ? -total : total) : std::nullopt;
}

}  // namespace

Expression boolean_literal(const sql::Expr& syntax) {
  return syntax.text == "UNKNOWN" ? null_literal(Type::boolean())
                                  : fixed_literal(Type::boolean(), static_cast<uint8_t>(syntax.text == "TRUE"));
}

Expression number_literal(const sql::Expr& syntax) {
  if (syntax.text.find_first_of("eE") != std::string::npos) {
    double value = 0;
    if (parse_floating(syntax.text, value) != Parsed::kOk) {
      throw_invalid("this number is too large for DOUBLE", syntax.span);
    }
    return fixed_literal(Type(TypeId::kDouble), value);
  }
  int64_t value = 0;
  if (parse_integer(absl::StripSuffix(syntax.text, "."), value) != Parsed::kOk) {
    return decimal_literal(syntax);
  }
  return std::in_range<int32_t>(value) ? fixed_literal(Type::integer(), static_cast<int32_t>(value))
                                       : fixed_literal(Type::bigint(), value);
}

Expression binary_literal(const sql::Expr& syntax) {
  Column column(Type(TypeId::kBinary, static_cast<int32_t>(syntax.text.size())).not_null());
  column.append_bytes(syntax.text);
  return literal(std::move(column));
}

Expression temporal_literal(const sql::Expr& syntax) {
  const TypeId id = syntax.type.value_or(Type()).id();
  const std::string_view text = trim(syntax.text);
  if (id == TypeId::kDate) {
    int32_t days = 0;
    require_parsed(parse_date(text, TimeSyntax::kLenient, days), syntax, "DATE '2024-03-05'");
    return fixed_literal(Type(id), days);
  }
  if (id == TypeId::kTime) {
    int64_t nanos = 0;
    require_parsed(parse_time(text, TimeSyntax::kLenient, nanos), syntax, "TIME '08:09:10'");
    return fixed_literal(Type(id, digits_after_point(text)), nanos);
  }
  // As in Flink, an instant is written in UTC, whatever the session's zone.
  Timestamp value;
  require_parsed(parse_timestamp(text, TimeSyntax::kLenient, value), syntax, "TIMESTAMP '2024-03-05 08:09:10.123'");
  return fixed_literal(Type(id, digits_after_point(text)), value);
}

Expression interval_literal(const sql::Expr& syntax) {
  const std::span<const IntervalUnit> units = interval_units(syntax.names);
  const std::optional<Int128> total = parse_interval(trim(syntax.text), units);
  if (!total) {
    std::string example = "1";
    for (const IntervalUnit& unit : units.subspan(1)) {
      absl::StrAppend(&example, std::string_view(&unit.separator, 1), "02");
    }
    throw_invalid(absl::StrCat(quote(syntax.text), " is not an interval in these units, such as '", example, "'"),
                  syntax.span);
  }
  const bool in_months = units.data() < kFirstDayTimeUnit;
  const int64_t limit = in_months ? INT32_MAX : INT64_MAX;
  if (*total > limit || *total < -limit) {
    throw_invalid("this interval is too long", syntax.span);
  }
  return in_months ? fixed_literal(Type(TypeId::kIntervalYearMonth), static_cast<int32_t>(*total))
                   : fixed_literal(Type(TypeId::kIntervalDayTime, 3), static_cast<int64_t>(*total));
}

}  // namespace millrace
