#include "functions/number/decimal_math.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace millrace {
namespace {

// Schoolbook numbers of any size, lowest digit first and without leading zeros.
using Digits = std::vector<int>;

Digits carried(Digits digits) {
  for (size_t i = 0; i < digits.size(); ++i) {
    const int carry = digits[i] < 0 ? -1 : digits[i] / 10;
    digits[i] -= carry * 10;
    if (carry != 0) {
      digits.resize(std::max(digits.size(), i + 2));
      digits[i + 1] += carry;
    }
  }
  while (!digits.empty() && digits.back() == 0) {
    digits.pop_back();
  }
  return digits;
}

Digits digits_of(Int128 value, int zeros = 0) {
  Digits digits(static_cast<size_t>(zeros));
  for (value = value < 0 ? -value : value; value > 0; value /= 10) {
    digits.push_back(static_cast<int>(value % 10));
  }
  return carried(digits);
}

bool less(const Digits& a, const Digits& b) {
  return a.size() != b.size() ? a.size() < b.size()
                              : std::lexicographical_compare(a.rbegin(), a.rend(), b.rbegin(), b.rend());
}

// Requires a result that is not negative.
Digits add(Digits a, const Digits& b, int sign = 1) {
  a.resize(std::max(a.size(), b.size()));
  for (size_t i = 0; i < b.size(); ++i) {
    a[i] += sign * b[i];
  }
  return carried(a);
}

Digits multiply(const Digits& a, const Digits& b) {
  Digits product(a.size() + b.size());
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      product[i + j] += a[i] * b[j];
    }
  }
  return carried(product);
}

std::pair<Digits, Digits> divide(const Digits& a, const Digits& b) {
  Digits quotient(a.size());
  Digits rest;
  for (size_t i = a.size(); i-- > 0;) {
    rest.insert(rest.begin(), a[i]);
    for (rest = carried(rest); !less(rest, b); rest = add(rest, b, -1)) {
      ++quotient[i];
    }
  }
  return {carried(quotient), rest};
}

std::optional<Int128> rounded_ratio(const Digits& a, const Digits& b, bool negative) {
  const auto [quotient, rest] = divide(a, b);
  const Digits digits = less(add(rest, rest), b) ? quotient : add(quotient, {1});
  if (digits.size() > kMaxDecimalPrecision) {
    return std::nullopt;
  }
  Int128 value = 0;
  for (size_t i = digits.size(); i-- > 0;) {
    value = (value * 10) + digits[i];
  }
  return negative ? -value : value;
}

TEST(DecimalMath, AgreesWithSchoolbookArithmetic) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return std::uniform_int_distribution(0, most)(random); };
  const auto any_decimal = [&] {
    Int128 value = 0;
    // Runs of nines and of zeros provoke carries and ties.
    const int usual = up_to(1) * 9;
    for (int digits = up_to(3) == 0 ? 38 : up_to(38); digits > 0; --digits) {
      value = (value * 10) + (up_to(2) == 0 ? up_to(9) : usual);
    }
    return up_to(1) == 0 ? value : -value;
  };
  for (int round = 0; round < 1500; ++round) {
    SCOPED_TRACE(round);
    const Int128 a = any_decimal();
    const Int128 b = any_decimal();
    const bool signs_differ = (a < 0) != (b < 0);
    DecimalScales scales{.left = up_to(38), .right = up_to(38), .result_precision = 38};
    const int common = std::max(scales.left, scales.right);
    const Digits x = digits_of(a, common - scales.left);
    const Digits y = digits_of(b, common - scales.right);

    scales.result = up_to(common);
    const Digits sum = less(x, y) ? add(y, x, signs_differ ? -1 : 1) : add(x, y, signs_differ ? -1 : 1);
    EXPECT_EQ(add_decimals(a, b, scales),
              rounded_ratio(sum, digits_of(1, common - scales.result), (less(x, y) ? b : a) < 0));
    EXPECT_EQ(multiply_decimals(a, b, scales),
              rounded_ratio(multiply(digits_of(a), digits_of(b)),
                            digits_of(1, scales.left + scales.right - scales.result), signs_differ));
    if (b != 0) {
      scales.result = common;
      EXPECT_EQ(decimal_remainder(a, b, scales), rounded_ratio(divide(x, y).second, {1}, a < 0));
      scales.result = std::max(up_to(38), scales.left - scales.right);
      EXPECT_EQ(divide_decimals(a, b, scales),
                rounded_ratio(digits_of(a, scales.result + scales.right - scales.left), digits_of(b), signs_differ));
    }
  }
}

}  // namespace
}  // namespace millrace
