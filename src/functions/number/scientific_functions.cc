// Functions of DOUBLEs, and random numbers.

#include <openssl/rand.h>

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "functions/builtins.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

using enum Family;

Expression call_on_doubles(Binding& binding, Kernel kernel) {
  const Type type(TypeId::kDouble);
  for (size_t i = 0; i < binding.size(); ++i) {
    binding.convert(i, type);
  }
  return binding.strict_call(type, std::move(kernel));
}

// The library call costs far more than the pointer, and one loop serves all.
Expression bind_one(Binding& binding, double (*function)(double)) {
  binding.expect({kNumeric});
  return call_on_doubles(binding, vectorize([function](double value) { return function(value); }));
}

Expression bind_two(Binding& binding, double (*function)(double, double)) {
  binding.expect({kNumeric, kNumeric});
  return call_on_doubles(binding, vectorize([function](double a, double b) { return function(a, b); }));
}

constexpr std::pair<std::string_view, double (*)(double)> kOfOneNumber[] = {
    {"SQRT", [](double x) { return std::sqrt(x); }},
    {"EXP", [](double x) { return std::exp(x); }},
    {"LN", [](double x) { return std::log(x); }},
    {"LOG", [](double x) { return std::log(x); }},
    {"LOG2", [](double x) { return std::log(x) / std::numbers::ln2; }},
    {"LOG10", [](double x) { return std::log10(x); }},
    {"SIN", [](double x) { return std::sin(x); }},
    {"COS", [](double x) { return std::cos(x); }},
    {"TAN", [](double x) { return std::tan(x); }},
    {"COT", [](double x) { return 1 / std::tan(x); }},
    {"ASIN", [](double x) { return std::asin(x); }},
    {"ACOS", [](double x) { return std::acos(x); }},
    {"ATAN", [](double x) { return std::atan(x); }},
    {"SINH", [](double x) { return std::sinh(x); }},
    {"COSH", [](double x) { return std::cosh(x); }},
    {"TANH", [](double x) { return std::tanh(x); }},
    {"DEGREES", [](double x) { return x * (180 / std::numbers::pi); }},
    {"RADIANS", [](double x) { return x * (std::numbers::pi / 180); }},
};

Expression bind_by_name(Binding& binding) {
  return bind_one(binding,
                  std::ranges::find(kOfOneNumber, binding.name, [](const auto& each) { return each.first; })->second);
}

Expression bind_log(Binding& binding) {
  return binding.size() == 2 ? bind_two(binding, [](double base, double x) { return std::log(x) / std::log(base); })
                             : bind_by_name(binding);
}

// Unlike C, Java has no power of 1 or -1 for an exponent that is not finite.
double power(double base, double exponent) {
  if (exponent == 2) {
    return base * base;
  }
  return std::abs(base) == 1 && !std::isfinite(exponent) ? NAN : std::pow(base, exponent);
}

Expression bind_constant(Binding& binding) {
  binding.expect({});
  Column value(Type(TypeId::kDouble).not_null());
  value.append(binding.name == "PI" ? std::numbers::pi : std::numbers::e);
  return literal(std::move(value));
}

// Unpredictable bytes, drawn in bulk.
template <typename T>
T draw() {
  thread_local std::array<T, 256> pool;
  thread_local size_t left = 0;
  if (left == 0) {
    ensure(RAND_bytes(reinterpret_cast<unsigned char*>(pool.data()), sizeof(pool)) == 1, "there are random bytes");
    left = pool.size();
  }
  return pool[--left];
}

// The sequence that java.util.Random specifies, so that a seed gives Flink's numbers.
class JavaRandom {
 public:
  explicit JavaRandom(int64_t seed) : state_(static_cast<uint64_t>(seed) ^ kMultiplier) {}

  double fraction() {
    const int64_t high = bits(26);
    return static_cast<double>((high << 27) + bits(27)) * 0x1p-53;
  }
  Result<int64_t> below(int64_t bound) {
    if (bound <= 0 || bound > INT32_MAX) {
      return Failure{"$0 needs a bound from 1 to 2147483647"};
    }
    if (std::has_single_bit(static_cast<uint64_t>(bound))) {
      return (bound * bits(31)) >> 31;
    }
    while (true) {
      if (const int64_t drawn = bits(31); drawn - (drawn % bound) + bound - 1 <= INT32_MAX) {
        return drawn % bound;
      }
    }
  }

 private:
  static constexpr uint64_t kMultiplier = 0x5DEECE66D;

  int64_t bits(int count) {
    state_ = ((state_ * kMultiplier) + 11) & ((uint64_t{1} << 48) - 1);
    return static_cast<int64_t>(state_ >> (48 - count));
  }

  uint64_t state_;
};

// A constant seed starts one sequence; a column's starts a new one in each row.
class Generator {
 public:
  Generator(const Binding& binding, bool seeded) : seeded_(seeded), reseeds_(seeded && !binding.arguments[0].literal) {}

  JavaRandom& for_row(Rest arguments) {
    if (!random_ || reseeds_) {
      random_.emplace(seeded_ ? value_of<int64_t>(arguments[0]) : draw<int64_t>());
    }
    return *random_;
  }

 private:
  bool seeded_;
  bool reseeds_;
  std::optional<JavaRandom> random_;
};

Type nullable_like_arguments(const Binding& binding, const Type& type) {
  return type.with_nullable(std::ranges::any_of(binding.arguments, &Type::nullable, &Expression::type));
}

Expression bind_rand(Binding& binding) {
  binding.expect({kInteger}, 1);
  const auto next = [generator = Generator(binding, binding.size() == 1)](Rest arguments) mutable {
    return generator.for_row(arguments).fraction();
  };
  return binding.nondeterministic_call(nullable_like_arguments(binding, Type(TypeId::kDouble)), vectorize(next));
}

Expression bind_rand_integer(Binding& binding) {
  binding.expect({kInteger, kInteger}, 1);
  const auto next = [generator = Generator(binding, binding.size() == 2)](Rest arguments) mutable {
    return generator.for_row(arguments).below(value_of<int64_t>(arguments[arguments.size() - 1]));
  };
  return binding.nondeterministic_call(nullable_like_arguments(binding, Type::integer()), vectorize(next));
}

void uuid(Bytes& out, Rest /*none*/) {
  auto bytes = draw<std::array<uint8_t, 16>>();
  bytes[6] = 0x40 | (bytes[6] & 0x0F);  // Version 4.
  bytes[8] = 0x80 | (bytes[8] & 0x3F);
  char* place = out.extend(36);
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i >= 4 && i <= 10 && i % 2 == 0) {
      *place++ = '-';
    }
    *place++ = "0123456789abcdef"[bytes[i] >> 4];
    *place++ = "0123456789abcdef"[bytes[i] & 15];
  }
}

Expression bind_uuid(Binding& binding) {
  binding.expect({});
  return binding.nondeterministic_call(Type(TypeId::kChar, 36).not_null(), vectorize<uuid>());
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "SQRT",
     .syntax = "SQRT(number)",
     .doc = "The square root, as a DOUBLE. NaN for a negative number.",
     .example = {"SQRT(6.25)", "2.5"},
     .bind = bind_by_name},
    {.names = "POWER",
     .syntax = "POWER(base, exponent)",
     .doc = "The power, as a DOUBLE.",
     .example = {"POWER(2, 10)", "1024.0"},
     .bind = [](Binding& binding) { return bind_two(binding, power); }},
    {.names = "EXP,LN,LOG2,LOG10",
     .syntax = "EXP(number), LN(number), LOG2(number), LOG10(number)",
     .doc = "The power of e, and logarithms.",
     .example = {"LOG10(1000)", "3.0"},
     .bind = bind_by_name},
    {.names = "LOG",
     .syntax = "LOG([base,] number)",
     .doc = "The logarithm, by default the natural one.",
     .example = {"LOG(2, 8)", "3.0"},
     .bind = bind_log},
    {.names = "SIN,COS,TAN,COT,ASIN,ACOS,ATAN,SINH,COSH,TANH",
     .syntax = "SIN(number), COS, TAN, COT, ASIN, ACOS, ATAN, SINH, COSH, TANH",
     .doc = "The trigonometric and hyperbolic functions, in radians.",
     .example = {"COS(0)", "1.0"},
     .bind = bind_by_name},
    {.names = "ATAN2",
     .syntax = "ATAN2(y, x)",
     .doc = "The angle of a point, in radians.",
     .example = {"ATAN2(0, 1)", "0.0"},
     .bind = [](Binding& binding) { return bind_two(binding, [](double y, double x) { return std::atan2(y, x); }); }},
    {.names = "DEGREES,RADIANS",
     .syntax = "DEGREES(radians), RADIANS(degrees)",
     .doc = "Converts an angle.",
     .example = {"DEGREES(PI())", "180.0"},
     .bind = bind_by_name},
    {.names = "PI,E",
     .syntax = "PI(), E()",
     .doc = "The two constants.",
     .example = {"E()", "2.718281828459045"},
     .bind = bind_constant},
    {.names = "RAND",
     .syntax = "RAND([seed])",
     .doc = "A random DOUBLE from 0 to below 1. With a seed, each thread repeats one sequence at each start.",
     .example = {"RAND(1)", "0.7308781907032909"},
     .bind = bind_rand},
    {.names = "RAND_INTEGER",
     .syntax = "RAND_INTEGER([seed,] bound)",
     .doc = "A random INT from 0 to below the bound.",
     .example = {"RAND_INTEGER(1, 100)", "85"},
     .bind = bind_rand_integer},
    {.names = "UUID",
     .syntax = "UUID()",
     .doc = "A random UUID of version 4.",
     .example = {"CHAR_LENGTH(UUID())", "36"},
     .bind = bind_uuid},
};

}  // namespace

std::span<const FunctionDefinition> scientific_functions() { return kFunctions; }

}  // namespace millrace
