#pragma once

#include <optional>

#include "core/decimal.h"

// Exact arithmetic on unscaled decimals. A result is rounded once, half away from zero; one with too many digits is
// nothing.
namespace millrace {

struct DecimalScales {
  int left = 0;
  int right = 0;
  int result = 0;
  int result_precision = 0;
};

std::optional<Int128> add_decimals(Int128 left, Int128 right, const DecimalScales& scales);
std::optional<Int128> multiply_decimals(Int128 left, Int128 right, const DecimalScales& scales);
// These two require a divisor other than zero. The remainder has the sign of `left`.
std::optional<Int128> divide_decimals(Int128 left, Int128 right, const DecimalScales& scales);
std::optional<Int128> decimal_remainder(Int128 left, Int128 right, const DecimalScales& scales);

// The nearest double.
double decimal_to_double(Int128 unscaled, int scale);

}  // namespace millrace
