#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/format_value.h"
#include "core/parse_value.h"
#include "functions/cast/cast.h"
#include "functions/number/decimal_math.h"
#include "functions/ranges.h"
#include "functions/type_rules.h"

namespace millrace {
namespace {

bool is_integer_or_boolean(const Type& type) { return type.is_integer() || type.id() == TypeId::kBoolean; }

Failure failure_of(Parsed parsed) { return parsed == Parsed::kOutOfRange ? kCastOutOfRange : kMalformedCast; }

Result<bool> text_to_boolean(std::string_view text) {
  const auto matches = [text](std::string_view word) { return absl::EqualsIgnoreCase(text, word); };
  if (std::ranges::any_of(std::array{"true", "t", "yes", "y", "1"}, matches)) {
    return true;
  }
  if (std::ranges::any_of(std::array{"false", "f", "no", "n", "0"}, matches)) {
    return false;
  }
  return kMalformedCast;
}

Kernel to_boolean(const Type& from) {
  if (from.is_text()) {
    return vectorize<text_to_boolean>();
  }
  if (from.is_integer()) {
    return vectorize([](int64_t value) { return value != 0; });
  }
  if (from.is_floating()) {
    return vectorize([](double value) { return value != 0; });
  }
  return from.id() == TypeId::kDecimal ? vectorize([](Int128 value) { return value != 0; }) : nullptr;
}

// Takes a fraction too, and drops it.
Parsed parse_whole_part(std::string_view text, int64_t& value) {
  const size_t point = text.find('.');
  if (point == std::string_view::npos) {
    return parse_integer(text, value);
  }
  const std::string_view whole = text.substr(0, point);
  const std::string_view fraction = text.substr(point + 1);
  if (!std::ranges::all_of(fraction, absl::ascii_isdigit)) {
    return Parsed::kMalformed;
  }
  if (!fraction.empty() && (whole.empty() || whole == "-" || whole == "+")) {
    value = 0;
    return Parsed::kOk;
  }
  return parse_integer(whole, value);
}

// Java's conversion, which sticks at the ends of the range and makes zero of NaN.
template <typename Integer>
int64_t saturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) {
    return 0;
  }
  if (std::abs(value) >= -static_cast<double>(Limits::min())) {
    return value < 0 ? Limits::min() : Limits::max();
  }
  return static_cast<Integer>(value);
}

Kernel floating_to_integer(const Type& to, const FunctionContext& context) {
  if (context.overflow == Overflow::kFlink) {
    return to.id() == TypeId::kBigInt ? vectorize<saturate<int64_t>>() : vectorize<saturate<int32_t>>();
  }
  return vectorize([range = IntegerRange(to, context, kCastOutOfRange)](double value) -> Result<int64_t> {
    constexpr double kLimit = 0x1p63;
    return value >= -kLimit && value < kLimit ? range.check(static_cast<int64_t>(value)) : kCastOutOfRange;
  });
}

Kernel to_integer(const Type& from, const Type& to, const FunctionContext& context) {
  const IntegerRange range(to, context, kCastOutOfRange);
  if (is_integer_or_boolean(from)) {
    return vectorize([range](int64_t value) { return range.check(value); });
  }
  if (from.is_floating()) {
    return floating_to_integer(to, context);
  }
  if (from.id() == TypeId::kDecimal) {
    return vectorize(
        [range, unit = kPowersOfTen[from.scale()]](Int128 value) { return range.check_wide(value / unit); });
  }
  if (from.is_text()) {
    // Text never wraps, whatever the setting.
    return vectorize([strict = IntegerRange(to, {}, kCastOutOfRange)](std::string_view text) -> Result<int64_t> {
      int64_t value = 0;
      const Parsed parsed = parse_whole_part(trim(text), value);
      return parsed == Parsed::kOk ? strict.check(value) : failure_of(parsed);
    });
  }
  return nullptr;
}

template <typename Floating>
Kernel to_floating(const Type& from, const FunctionContext& context) {
  if (is_integer_or_boolean(from)) {
    return vectorize([](int64_t value) -> double { return static_cast<Floating>(value); });
  }
  if (from.is_floating()) {
    return vectorize([checked = context.overflow == Overflow::kError](double value) -> Result<double> {
      if (checked && std::isfinite(value) && std::isinf(static_cast<Floating>(value))) {
        return kCastOutOfRange;
      }
      return value;
    });
  }
  if (from.id() == TypeId::kDecimal) {
    return vectorize([scale = from.scale()](Int128 value) { return decimal_to_double(value, scale); });
  }
  if (from.is_text()) {
    return vectorize([](std::string_view text) -> Result<double> {
      Floating value = 0;
      const Parsed parsed = parse_floating(trim(text), value);
      return parsed == Parsed::kOk ? Result<double>(value) : failure_of(parsed);
    });
  }
  return nullptr;
}

Kernel to_decimal(const Type& from, const Type& to, const FunctionContext& context) {
  const DecimalRange range(context, kCastOutOfRange);
  const int precision = to.precision();
  const int scale = to.scale();
  const auto parse = [=](std::string_view text) -> Result<Int128> {
    Int128 value = 0;
    const Parsed parsed = parse_decimal(trim(text), precision, scale, value);
    if (parsed == Parsed::kMalformed) {
      return kMalformedCast;
    }
    return range.check(parsed == Parsed::kOk ? std::optional(value) : std::nullopt);
  };
  if (is_integer_or_boolean(from)) {
    return vectorize([=](int64_t value) { return range.check(rescale(value, 0, precision, scale)); });
  }
  if (from.id() == TypeId::kDecimal) {
    return vectorize([=, from_scale = from.scale()](Int128 value) {
      return range.check(rescale(value, from_scale, precision, scale));
    });
  }
  if (from.is_floating()) {
    // What is rounded is the number as it prints, so 1.005 gives 1.01.
    return vectorize([parse, text = Bytes()](double value) mutable {
      text.clear();
      format_floating(value, text);
      return parse(view(text));
    });
  }
  return from.is_text() ? vectorize(parse) : nullptr;
}

}  // namespace

Kernel cast_to_number_or_boolean(const Type& from, const Type& to, const CastRules& rules) {
  switch (to.id()) {
    case TypeId::kBoolean:
      return to_boolean(from);
    case TypeId::kFloat:
      return to_floating<float>(from, rules.context);
    case TypeId::kDouble:
      return to_floating<double>(from, rules.context);
    case TypeId::kDecimal:
      return to_decimal(from, to, rules.context);
    default:
      return to.is_integer() ? to_integer(from, to, rules.context) : nullptr;
  }
}

}  // namespace millrace
