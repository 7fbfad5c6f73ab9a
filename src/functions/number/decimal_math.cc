#include "functions/number/decimal_math.h"

#include <algorithm>
#include <cstdint>

#include "core/error.h"
#include "core/format_value.h"
#include "core/parse_value.h"

namespace millrace {
namespace {

// A magnitude of 256 bits, which holds the product of any two decimals.
struct Wide {
  UInt128 high = 0;
  UInt128 low = 0;

  auto operator<=>(const Wide&) const = default;
};

UInt128 magnitude(Int128 value) { return static_cast<UInt128>(value < 0 ? -value : value); }
UInt128 power_of_ten(int exponent) { return static_cast<UInt128>(kPowersOfTen[exponent]); }

Wide operator+(Wide a, Wide b) {
  const UInt128 low = a.low + b.low;
  return {.high = a.high + b.high + (low < a.low ? 1 : 0), .low = low};
}

Wide operator-(Wide a, Wide b) { return {.high = a.high - b.high - (a.low < b.low ? 1 : 0), .low = a.low - b.low}; }

Wide multiply(UInt128 a, UInt128 b) {
  const UInt128 a_low = static_cast<uint64_t>(a);
  const UInt128 b_low = static_cast<uint64_t>(b);
  if (a == a_low && b == b_low) [[likely]] {
    return {.low = a_low * b_low};
  }
  const auto shifted = [](UInt128 cross) { return Wide{.high = cross >> 64U, .low = cross << 64U}; };
  return Wide{.high = (a >> 64U) * (b >> 64U), .low = a_low * b_low} + shifted((a >> 64U) * b_low) +
         shifted(a_low * (b >> 64U));
}

// Leaves the quotient in `value` and returns the remainder. The divisor is below 2^127.
UInt128 divide(Wide& value, UInt128 divisor) {
  UInt128 remainder = 0;
  if (value.high != 0) {
    remainder = value.high % divisor;
    value.high /= divisor;
  }
  if (remainder == 0) {
    remainder = value.low % divisor;
    value.low /= divisor;
    return remainder;
  }
  // Long division, by as many bits at a time as fit above the remainder.
  const auto divisor_high = static_cast<uint64_t>(divisor >> 64U);
  const int room = divisor_high == 0 ? 64 : __builtin_clzll(divisor_high);
  for (int left = 128; left > 0; left -= room) {
    const int step = std::min(room, left);
    remainder = (remainder << step) | (value.low >> (128 - step));
    value.low = (value.low << step) | (remainder / divisor);
    remainder %= divisor;
  }
  return remainder;
}

Wide divide_rounding(Wide value, UInt128 divisor) {
  const UInt128 remainder = divide(value, divisor);
  return value + Wide{.low = remainder >= divisor - remainder ? 1U : 0U};
}

// Drops `excess_digits` with rounding, and restores the sign.
std::optional<Int128> finish(Wide value, bool negative, int excess_digits, const DecimalScales& scales) {
  if (excess_digits > kMaxDecimalPrecision) {
    // Only the first of the dropped digits decides the rounding, so the last ones can simply go.
    divide(value, power_of_ten(excess_digits - kMaxDecimalPrecision));
    excess_digits = kMaxDecimalPrecision;
  }
  if (excess_digits > 0) {
    value = divide_rounding(value, power_of_ten(excess_digits));
  }
  if (value.high != 0 || value.low >= power_of_ten(scales.result_precision)) {
    return std::nullopt;
  }
  return negative ? -static_cast<Int128>(value.low) : static_cast<Int128>(value.low);
}

Wide scale_up(Int128 value, int digits) { return multiply(magnitude(value), power_of_ten(digits)); }

}  // namespace

std::optional<Int128> add_decimals(Int128 left, Int128 right, const DecimalScales& scales) {
  const int scale = std::max(scales.left, scales.right);
  const Wide a = scale_up(left, scale - scales.left);
  const Wide b = scale_up(right, scale - scales.right);
  if ((left < 0) == (right < 0)) {
    return finish(a + b, left < 0, scale - scales.result, scales);
  }
  return finish(a < b ? b - a : a - b, a < b ? right < 0 : left < 0, scale - scales.result, scales);
}

std::optional<Int128> multiply_decimals(Int128 left, Int128 right, const DecimalScales& scales) {
  return finish(multiply(magnitude(left), magnitude(right)), (left < 0) != (right < 0),
                scales.left + scales.right - scales.result, scales);
}

std::optional<Int128> divide_decimals(Int128 left, Int128 right, const DecimalScales& scales) {
  int digits = scales.result + scales.right - scales.left;
  if (digits > kMaxDecimalPrecision) {
    // A dividend that outgrows 128 bits here has over 76 digits in the end, and the quotient over 38.
    if (__builtin_mul_overflow(left, kPowersOfTen[digits - kMaxDecimalPrecision], &left)) {
      return std::nullopt;
    }
    digits = kMaxDecimalPrecision;
  }
  return finish(divide_rounding(scale_up(left, digits), magnitude(right)), (left < 0) != (right < 0), 0, scales);
}

std::optional<Int128> decimal_remainder(Int128 left, Int128 right, const DecimalScales& scales) {
  const int scale = std::max(scales.left, scales.right);
  Wide dividend = scale_up(left, scale - scales.left);
  const Wide divisor = scale_up(right, scale - scales.right);
  // Only one of the two was scaled up, so a divisor that is not the larger has at most 38 digits.
  const Wide remainder = dividend < divisor ? dividend : Wide{.low = divide(dividend, divisor.low)};
  return finish(remainder, left < 0, scale - scales.result, scales);
}

double decimal_to_double(Int128 unscaled, int scale) {
  // One division rounds correctly while both numbers are exact as doubles.
  constexpr int kExactPowers = 18;
  if (magnitude(unscaled) <= (UInt128{1} << 53U) && scale <= kExactPowers) [[likely]] {
    return static_cast<double>(static_cast<int64_t>(unscaled)) /
           static_cast<double>(static_cast<int64_t>(kPowersOfTen[scale]));
  }
  thread_local Bytes text;
  text.clear();
  format_decimal(unscaled, scale, text);
  double value = 0;
  ensure(parse_floating(view(text), value) == Parsed::kOk, "a decimal reads as a double");
  return value;
}

}  // namespace millrace
