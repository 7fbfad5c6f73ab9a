#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/pod_vector.h"

namespace millrace {

// A number as its decimal digits, of any size: digits * 10^-scale.
struct WrittenNumber {
  bool negative = false;
  std::string digits;  // No zero leads, unless it is the only one.
  int64_t scale = 0;

  // Requires plain or exponent notation.
  explicit WrittenNumber(std::string_view text);

  // The power of ten of the first digit.
  int64_t exponent() const { return static_cast<int64_t>(digits.size()) - 1 - scale; }
  // Rounds half away from zero, or adds zeros.
  void set_scale(int64_t new_scale);

  // Without the sign. Requires a scale of 0 or more.
  std::string plain() const;
  // As Java's BigDecimal prints it: 1.50, 1E+3, 1E-8.
  void append_as_big_decimal(Bytes& out) const;
};

}  // namespace millrace
