#include <algorithm>
#include <utility>

#include "functions/builtins.h"
#include "functions/number/decimal_math.h"
#include "functions/ranges.h"
#include "functions/type_rules.h"

namespace millrace {
namespace {

using enum Family;

constexpr Failure kDivisionByZero{"$0 divides by zero"};

// '+', '-', '*', '/' or '%'.
char operator_of(const Binding& binding) { return binding.name == "MOD" ? '%' : binding.name.front(); }

Kernel integer_kernel(char op, IntegerRange range) {
  const auto subtract = [range](int64_t a, int64_t b) {
    const bool overflowed = __builtin_sub_overflow(a, b, &a);
    return range.check(a, overflowed);
  };
  switch (op) {
    case '+':
      return vectorize([range](int64_t a, int64_t b) {
        const bool overflowed = __builtin_add_overflow(a, b, &a);
        return range.check(a, overflowed);
      });
    case '-':
      return vectorize(subtract);
    case '*':
      return vectorize([range](int64_t a, int64_t b) {
        const bool overflowed = __builtin_mul_overflow(a, b, &a);
        return range.check(a, overflowed);
      });
    // Dividing the lowest integer by -1 traps, so that divisor goes another way.
    case '/':
      return vectorize([subtract](int64_t a, int64_t b) -> Result<int64_t> {
        if (b == 0) {
          return kDivisionByZero;
        }
        return b == -1 ? subtract(0, a) : a / b;
      });
    default:
      return vectorize([](int64_t a, int64_t b) -> Result<int64_t> {
        if (b == 0) {
          return kDivisionByZero;
        }
        return b == -1 ? 0 : a % b;
      });
  }
}

// Computing a FLOAT as a double and rounding afterwards gives the same result for these four.
Kernel floating_kernel(char op) {
  switch (op) {
    case '+':
      return vectorize([](double a, double b) { return a + b; });
    case '-':
      return vectorize([](double a, double b) { return a - b; });
    case '*':
      return vectorize([](double a, double b) { return a * b; });
    default:
      return vectorize([](double a, double b) { return a / b; });
  }
}

// Past 38 digits the fraction gives way, but keeps six digits.
Type bounded_decimal(int whole_digits, int scale) {
  constexpr int kKeptScale = 6;
  if (whole_digits + scale <= kMaxDecimalPrecision) {
    return Type::decimal(whole_digits + scale, scale);
  }
  return Type::decimal(kMaxDecimalPrecision,
                       std::max(kMaxDecimalPrecision - whole_digits, std::min(scale, kKeptScale)));
}

Type decimal_result_type(char op, const Type& left, const Type& right) {
  const int left_whole = left.precision() - left.scale();
  const int right_whole = right.precision() - right.scale();
  const int scale = std::max(left.scale(), right.scale());
  switch (op) {
    case '*':
      return bounded_decimal(left_whole + right_whole + 1, left.scale() + right.scale());
    case '/':
      return bounded_decimal(left_whole + right.scale(), std::max(6, left.scale() + right.precision() + 1));
    case '%':
      return scale == 0 ? right : bounded_decimal(std::min(left_whole, right_whole), scale);
    default:
      return bounded_decimal(std::max(left_whole, right_whole) + 1, scale);
  }
}

Kernel decimal_kernel(char op, DecimalScales scales, DecimalRange range) {
  if (op == '+' || op == '-') {
    return vectorize([=](Int128 a, Int128 b) { return range.check(add_decimals(a, op == '-' ? -b : b, scales)); });
  }
  if (op == '*') {
    return vectorize([=](Int128 a, Int128 b) { return range.check(multiply_decimals(a, b, scales)); });
  }
  return vectorize([=, divide = op == '/' ? divide_decimals : decimal_remainder](Int128 a, Int128 b) -> Result<Int128> {
    return b == 0 ? kDivisionByZero : range.check(divide(a, b, scales));
  });
}

Expression bind_decimal(Binding& binding, char op) {
  const Type divisor = binding.type(1);
  const Type left = as_decimal(binding.type(0));
  const Type right = as_decimal(divisor);
  binding.convert(0, left);
  binding.convert(1, right);
  const Type type = decimal_result_type(op, left, right);
  const DecimalScales scales{
      .left = left.scale(), .right = right.scale(), .result = type.scale(), .result_precision = type.precision()};
  Kernel kernel = decimal_kernel(op, scales, DecimalRange(binding.context));
  Expression result = binding.context.overflow == Overflow::kFlink
                          ? binding.call(type.with_nullable(true), std::move(kernel))
                          : binding.strict_call(type, std::move(kernel));
  if (op == '%' && type.scale() == 0) {
    return coerce(std::move(result), divisor, binding.context, binding.span);
  }
  return result;
}

Expression bind_binary(Binding& binding) {
  binding.expect({kAny, kAny});
  const char op = operator_of(binding);
  const auto is_time = [](const Expression& each) { return is_datetime(each.type) || is_interval(each.type); };
  if (std::ranges::any_of(binding.arguments, is_time)) {
    return bind_time_arithmetic(binding);
  }
  binding.infer_null_types(Type::integer());
  binding.expect({kNumeric, kNumeric});
  const Type common = common_type({binding.type(0), binding.type(1)}).value_or(Type());
  if (common.id() == TypeId::kDecimal) {
    return bind_decimal(binding, op);
  }
  if (common.is_integer()) {
    const Type type = op == '%' ? binding.type(1) : common;
    return binding.strict_call(type, integer_kernel(op, IntegerRange(type, binding.context)));
  }
  if (op == '%') {
    binding.reject();
  }
  // In Flink a FLOAT divided by a DOUBLE is a FLOAT.
  const bool stays_float = op == '/' && binding.type(0).id() == TypeId::kFloat && binding.type(1).is_floating();
  binding.unify();
  return binding.strict_call(stays_float ? Type(TypeId::kFloat) : common, floating_kernel(op));
}

Expression bind_sign(Binding& binding) {
  if (!is_interval(binding.type(0))) {
    binding.expect({kNumeric});
  }
  const Type type = binding.type(0);
  if (binding.name == "+") {
    return std::move(binding.arguments[0]);
  }
  if (type.is_floating()) {
    return binding.strict_call(type, vectorize([](double value) { return -value; }));
  }
  if (type.id() == TypeId::kDecimal) {
    return binding.strict_call(type, vectorize([](Int128 value) { return -value; }));
  }
  const IntegerRange range(type, binding.context);
  return binding.strict_call(type, vectorize([range](int64_t value) { return range.check_wide(-Int128{value}); }));
}

Expression bind_additive(Binding& binding) { return binding.size() == 1 ? bind_sign(binding) : bind_binary(binding); }

constexpr FunctionDefinition kFunctions[] = {
    {.names = "+,-",
     .syntax = "number + number, time + interval, interval + interval, and likewise with -",
     .doc = "Adds or subtracts; before one operand, gives it a sign. A month that lacks the day gives its last one.",
     .example = {"DATE '2024-01-31' + INTERVAL '1' MONTH", "2024-02-29"},
     .bind = bind_additive,
     .notation = Notation::kOperator},
    {.names = "*",
     .syntax = "number * number, number * interval",
     .doc = "Multiplies. An integer or decimal that overflows is a row error.",
     .example = {"1.5 * 1.5", "2.25"},
     .bind = bind_binary,
     .notation = Notation::kOperator},
    {.names = "/",
     .syntax = "number / number, interval / number",
     .doc = "Divides. Integers drop the fraction. Dividing by zero is a row error, except for FLOAT and DOUBLE.",
     .example = {"7 / 2", "3"},
     .bind = bind_binary,
     .notation = Notation::kOperator},
    {.names = "%",
     .syntax = "a % b, of integers or decimals",
     .doc = "The remainder, with the sign of `a`.",
     .example = {"-7 % 2", "-1"},
     .bind = bind_binary,
     .notation = Notation::kOperator},
    {.names = "MOD",
     .syntax = "MOD(a, b), of integers or decimals",
     .doc = "The same as `a % b`.",
     .example = {"MOD(7.5, 2)", "1.5"},
     .bind = bind_binary},
};

}  // namespace

std::span<const FunctionDefinition> arithmetic_functions() { return kFunctions; }

}  // namespace millrace
