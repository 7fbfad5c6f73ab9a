#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/parse_value.h"
#include "functions/builtins.h"
#include "functions/ranges.h"

namespace millrace {
namespace {

using enum Family;

Expression bind_abs(Binding& binding) {
  binding.expect({kNumeric});
  const Type type = binding.type(0);
  if (type.is_floating()) {
    return binding.strict_call(type, vectorize([](double value) { return std::abs(value); }));
  }
  if (type.id() == TypeId::kDecimal) {
    return binding.strict_call(type, vectorize([](Int128 value) { return value < 0 ? -value : value; }));
  }
  return binding.strict_call(type, vectorize([range = IntegerRange(type, binding.context)](int64_t value) {
                               return range.check_wide(value < 0 ? -Int128{value} : value);
                             }));
}

enum class Rounding : uint8_t { kHalfAwayFromZero, kTowardsZero };

// The value without its last `digits` digits.
Int128 drop_digits(Int128 value, int64_t digits, Rounding rounding) {
  if (digits > kMaxDecimalPrecision) {
    return 0;
  }
  const Int128 unit = kPowersOfTen[digits];
  const Int128 half = rounding == Rounding::kTowardsZero ? 0 : unit / 2;
  return (value + (value < 0 ? -half : half)) / unit;
}

// The value with zeros for its last `digits` digits.
Int128 round_off(Int128 value, int64_t digits, Rounding rounding) {
  if (digits <= 0) {
    return value;
  }
  const Int128 kept = drop_digits(value, digits, rounding);
  return kept == 0 ? 0 : kept * kPowersOfTen[digits];
}

// No number has digits further than this from the point.
int64_t clamp_places(int64_t places) { return std::clamp<int64_t>(places, -400, 400); }

// Rounds the number as it prints, so 1.005 gives 1.01 although the double lies a little below it.
Result<double> round_printed(double value, int64_t places, Rounding rounding) {
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.begin(), text.end(), std::abs(value), std::chars_format::scientific).ptr;
  const char* mark = std::find(text.cbegin(), end, 'e');
  int64_t exponent = 0;
  ensure(parse_integer({mark + 1, end}, exponent) == Parsed::kOk, "a finite number has an exponent");
  int64_t digits = text[0] - '0';
  for (const char* digit = text.data() + 2; digit < mark; ++digit, --exponent) {
    digits = (digits * 10) + (*digit - '0');
  }
  if (exponent >= -places) {
    return value + 0.0;
  }
  const auto kept = static_cast<int64_t>(drop_digits(value < 0 ? -digits : digits, -places - exponent, rounding));
  double rounded = 0;
  return parse_floating(absl::StrCat(kept, "e", -places), rounded) == Parsed::kOk ? Result<double>(rounded) : kOverflow;
}

Result<double> round_floating(double value, int64_t places, Rounding rounding) {
  if (!std::isfinite(value)) {
    return value;
  }
  // Far enough from a turning point, the error of the product cannot change the outcome.
  if (places >= 0 && places <= 15) {
    const auto unit = static_cast<double>(static_cast<int64_t>(kPowersOfTen[places]));
    const double scaled = value * unit;
    const double nearest = std::rint(scaled);
    const bool truncates = rounding == Rounding::kTowardsZero && nearest / unit != value;
    if (std::abs(scaled) < 1e12 && std::abs(std::abs(scaled - nearest) - (truncates ? 0 : 0.5)) > 0.001) {
      return ((truncates ? std::trunc(scaled) : nearest) / unit) + 0.0;  // Adding zero turns -0.0 into 0.0.
    }
  }
  return round_printed(value, clamp_places(places), rounding);
}

Expression bind_round_decimal(Binding& binding, Rounding rounding) {
  const Type from = binding.type(0);
  Type type = from;
  if (const std::optional<int64_t> places = binding.constant_integer(1); places && *places < from.scale()) {
    const auto scale = static_cast<int>(std::max<int64_t>(*places, 0));
    type = Type::decimal(std::min(kMaxDecimalPrecision, 1 + from.precision() - from.scale() + scale), scale);
  }
  const auto round = [rounding, from_scale = from.scale(), precision = type.precision(), scale = type.scale(),
                      range = DecimalRange(binding.context)](Int128 value, int64_t places) {
    return range.check(
        rescale(round_off(value, from_scale - clamp_places(places), rounding), from_scale, precision, scale));
  };
  return binding.context.overflow == Overflow::kFlink ? binding.call(type.with_nullable(true), vectorize(round))
                                                      : binding.strict_call(type, vectorize(round));
}

Expression bind_round(Binding& binding) {
  binding.expect({kNumeric, kInteger}, 1);
  binding.default_at(1, integer_literal(0));
  const Rounding rounding = binding.name == "ROUND" ? Rounding::kHalfAwayFromZero : Rounding::kTowardsZero;
  const Type type = binding.type(0);
  if (type.is_floating()) {
    return binding.strict_call(
        type, vectorize([rounding](double value, int64_t places) { return round_floating(value, places, rounding); }));
  }
  if (type.id() == TypeId::kDecimal) {
    return bind_round_decimal(binding, rounding);
  }
  return binding.strict_call(
      type, vectorize([rounding, range = IntegerRange(type, binding.context)](int64_t value, int64_t places) {
        return range.check_wide(round_off(value, -clamp_places(places), rounding));
      }));
}

Expression bind_floor_or_ceil(Binding& binding) {
  if (binding.size() == 2) {
    return bind_time_rounding(binding);
  }
  binding.expect({kNumeric});
  const Type type = binding.type(0);
  const bool up = binding.name != "FLOOR";
  if (type.is_integer()) {
    return std::move(binding.arguments[0]);
  }
  if (type.is_floating()) {
    return binding.strict_call(type,
                               vectorize([up](double value) { return up ? std::ceil(value) : std::floor(value); }));
  }
  return binding.strict_call(Type::decimal(type.precision(), 0),
                             vectorize([up, unit = kPowersOfTen[type.scale()]](Int128 value) -> Int128 {
                               const Int128 whole = value / unit;
                               const Int128 fraction = value - (whole * unit);
                               return up ? whole + (fraction > 0 ? 1 : 0) : whole - (fraction < 0 ? 1 : 0);
                             }));
}

Expression bind_sign(Binding& binding) {
  binding.expect({kNumeric});
  const Type type = binding.type(0);
  if (type.is_floating()) {
    return binding.strict_call(type, vectorize([](double value) {
                                 return value == 0 || std::isnan(value) ? value : std::copysign(1.0, value);
                               }));
  }
  if (type.is_integer()) {
    return binding.strict_call(type, vectorize([](int64_t value) { return std::clamp<int64_t>(value, -1, 1); }));
  }
  // DECIMAL(2, 2) has no room for a 1.
  const int scale = std::min(type.scale(), kMaxDecimalPrecision - 1);
  return binding.strict_call(
      Type::decimal(std::max(type.precision(), scale + 1), scale),
      vectorize([one = kPowersOfTen[scale]](Int128 value) { return std::clamp<Int128>(value, -1, 1) * one; }));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "ABS",
     .syntax = "ABS(number)",
     .doc = "The absolute value.",
     .example = {"ABS(-2.5)", "2.5"},
     .bind = bind_abs},
    {.names = "ROUND",
     .syntax = "ROUND(number [, places])",
     .doc = "Rounds half away from zero. Negative places round to tens, hundreds and so on.",
     .example = {"ROUND(1.005, 2)", "1.01"},
     .bind = bind_round},
    {.names = "FLOOR",
     .syntax = "FLOOR(number), FLOOR(time TO unit)",
     .doc = "Rounds down, to a whole number or to a unit from NANOSECOND to MILLENNIUM. Weeks begin on Sunday.",
     .example = {"FLOOR(TIMESTAMP '2024-03-05 08:09:10' TO HOUR)", "2024-03-05 08:00:00"},
     .bind = bind_floor_or_ceil},
    {.names = "CEIL,CEILING",
     .syntax = "CEIL(number), CEIL(time TO unit)",
     .doc = "Rounds up, as FLOOR rounds down. Also spelled CEILING.",
     .example = {"CEIL(-2.5)", "-2"},
     .bind = bind_floor_or_ceil},
    {.names = "TRUNCATE",
     .syntax = "TRUNCATE(number [, places])",
     .doc = "Rounds towards zero, to as many places as ROUND.",
     .example = {"TRUNCATE(-1.99, 1)", "-1.9"},
     .bind = bind_round},
    {.names = "SIGN",
     .syntax = "SIGN(number)",
     .doc = "-1, 0 or 1, in the number's type.",
     .example = {"SIGN(-7)", "-1"},
     .bind = bind_sign},
};

}  // namespace

std::span<const FunctionDefinition> math_functions() { return kFunctions; }

}  // namespace millrace
