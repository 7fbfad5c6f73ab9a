#include "connectors/datagen/field_generator.h"

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/calendar.h"
#include "core/compare.h"
#include "core/decimal.h"
#include "core/parse_value.h"

namespace millrace::datagen {
namespace {

using Random = std::mt19937_64;
using Append = decltype(FieldGenerator::append);
using enum OptionType;

constexpr Option kKind{.key = "kind",
                       .type = kChoice,
                       .fallback = "random",
                       .choices = "random|sequence",
                       .use = OptionUse::kData,
                       .doc = "How the field's values are made."};
constexpr Option kMin{.key = "min", .use = OptionUse::kData, .doc = "The least random number."};
constexpr Option kMax{.key = "max", .use = OptionUse::kData, .doc = "The greatest random number."};
constexpr Option kMaxPast{.key = "max-past",
                          .type = kDuration,
                          .fallback = "0",
                          .max = int64_t{1} << 45,
                          .use = OptionUse::kData,
                          .doc = "How far before now a timestamp may be."};
constexpr Option kLength{.key = "length",
                         .type = kInteger,
                         .max = 1 << 20,
                         .use = OptionUse::kData,
                         .doc = "Of a string (the declared length, or 100) or a collection (3)."};
constexpr Option kVarLength{.key = "var-len",
                            .type = kBoolean,
                            .fallback = "false",
                            .use = OptionUse::kData,
                            .doc = "Make strings of any length up to that."};
constexpr Option kNullRate{
    .key = "null-rate", .fallback = "0", .use = OptionUse::kData, .doc = "The share of NULLs, from 0 to 1."};
constexpr Option kStart{
    .key = "start", .type = kInteger, .min = INT64_MIN, .use = OptionUse::kData, .doc = "A sequence's first number."};
constexpr Option kEnd{.key = "end",
                      .type = kInteger,
                      .min = INT64_MIN,
                      .use = OptionUse::kData,
                      .doc = "Its last number; the table ends there."};
constexpr std::array kFieldOptions = {kKind, kMin, kMax, kMaxPast, kLength, kVarLength, kNullRate, kStart, kEnd};

// The greatest value of a whole-number or decimal type, unscaled.
Int128 greatest(const Type& type) {
  return type.id() == TypeId::kDecimal ? kPowersOfTen[type.precision()] - 1 : (Int128{1} << (type.width() * 8 - 1)) - 1;
}
Int128 least(const Type& type) { return -greatest(type) - (type.id() == TypeId::kDecimal ? 0 : 1); }

// Any fixed-width whole number is the low bytes of a wider one.
void append_whole(Int128 value, Column& out) {
  out.data().append(reinterpret_cast<const char*>(&value), out.type().width());
  out.nulls().push_back(0);
}

void append_floating(double value, Column& out) {
  out.type().id() == TypeId::kFloat ? out.append(static_cast<float>(value)) : out.append(value);
}

double read_double(const Options& options, const Option& option, double fallback) {
  double value = fallback;
  if (options.has(option) && (parse_floating(options.text(option), value) != Parsed::kOk || !std::isfinite(value))) {
    options.reject(option, "must be a number");
  }
  return value;
}

Append random_whole(const Type& type, const Options& options) {
  const auto read = [&](const Option& option, Int128 value) {
    if (options.has(option) &&
        (parse_decimal(options.text(option), kMaxDecimalPrecision, type.scale(), value) != Parsed::kOk ||
         value < least(type) || value > greatest(type))) {
      options.reject(option, "must be a number that fits " + type.with_nullable(true).to_string());
    }
    return value;
  };
  const Int128 min = read(kMin, least(type));
  const Int128 max = read(kMax, greatest(type));
  if (min > max) {
    options.reject(kMin, "is above the maximum");
  }
  const UInt128 choices = static_cast<UInt128>(max) - static_cast<UInt128>(min) + 1;
  return [=](int64_t, Random& random, Column& out) {
    const UInt128 step =
        choices <= UINT64_MAX ? (random() * choices) >> 64 : ((UInt128{random()} << 64) | random()) % choices;
    append_whole(static_cast<Int128>(static_cast<UInt128>(min) + step), out);
  };
}

Append random_floating(const Type& type, const Options& options) {
  const double limit =
      type.id() == TypeId::kFloat ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  const double min = read_double(options, kMin, 0);
  const double max = read_double(options, kMax, limit);
  if (min > max || min < -limit || max > limit) {
    options.reject(options.has(kMin) ? kMin : kMax, "gives a range that is empty or does not fit the type");
  }
  return [=](int64_t, Random& random, Column& out) {
    append_floating(std::lerp(min, max, std::generate_canonical<double, 53>(random)), out);
  };
}

Append random_bytes(const Type& type, const Options& options) {
  const bool fixed = type.id() == TypeId::kChar || type.id() == TypeId::kBinary;
  const int64_t usual = type.length() == Type::kMaxLength ? 100 : std::min<int64_t>(type.length(), kLength.max);
  const int64_t length = options.has(kLength) ? options.number(kLength) : usual;
  if (length > type.length() || (fixed && length != usual)) {
    options.reject(kLength, "does not fit " + type.with_nullable(true).to_string());
  }
  const bool varying = options.boolean(kVarLength);
  if (varying && fixed) {
    options.reject(kVarLength, "needs a type of varying length");
  }
  return [=, text = type.is_text()](int64_t, Random& random, Column& out) {
    const size_t size = varying && length > 0 ? 1 + (random() % length) : length;
    char* bytes = out.data().extend(size);
    uint64_t bits = 0;
    for (size_t i = 0; i < size; ++i, bits >>= 8) {
      bits = i % 8 == 0 ? random() : bits;
      bytes[i] = text ? "0123456789abcdef"[bits & 0xF] : static_cast<char>(bits);
    }
    out.finish_bytes();
  };
}

// Dates and times are the present, in UTC.
Append present(const Type& type, const Options& options) {
  return [type, past = options.number(kMaxPast)](int64_t, Random& random, Column& out) {
    const Timestamp now = Timestamp::now();
    Timestamp time = Timestamp::from_millis(to_millis(now) - static_cast<int64_t>(random() % (past + 1)));
    time.nanos = truncate_nanos(time.nanos, type.precision());
    if (type.is_timestamp()) {
      out.append(time);
    } else {
      append_whole(type.id() == TypeId::kDate ? time.seconds / kSecondsPerDay
                                              : (time.seconds % kSecondsPerDay * kNanosPerSecond) + time.nanos,
                   out);
    }
  };
}

FieldGenerator nested(const std::string& path, const Type& type, const Options& options, OptionReader& reader) {
  FieldGenerator generator;
  std::vector<Append> parts;
  for (const Field& field : type.fields()) {
    FieldGenerator part = make_field_generator(absl::StrCat(path, ".", field.name), field.type, reader);
    parts.push_back(std::move(part.append));
    generator.rows = part.rows ? std::min(*part.rows, generator.rows.value_or(INT64_MAX)) : generator.rows;
  }
  const int64_t length = options.has(kLength) ? options.number(kLength) : 3;
  const int64_t count = type.id() == TypeId::kRow ? 1 : length;
  const bool keyed = type.id() == TypeId::kMap || type.id() == TypeId::kMultiset;
  generator.append = [=, multiset = type.id() == TypeId::kMultiset](int64_t row, Random& random, Column& out) {
    Column& first = out.child(0);
    const auto before = [&](size_t a, size_t b) { return compare_values(first, a, first, b) < 0; };
    std::set<size_t, decltype(before)> keys(before);
    for (int64_t i = 0; i < count; ++i) {
      parts[0](row, random, first);
      if (keyed && !keys.insert(first.size() - 1).second) {
        first.truncate(first.size() - 1);
        continue;
      }
      for (size_t part = 1; part < parts.size(); ++part) {
        multiset ? out.child(part).append(int32_t{1}) : parts[part](row, random, out.child(part));
      }
    }
    out.finish_nested();
  };
  return generator;
}

FieldGenerator sequence(const Type& type, const Options& options) {
  if (!type.is_numeric() && !type.is_text()) {
    options.reject(kKind, "is sequence, which needs a number or a string");
  }
  if (!options.has(kStart) || !options.has(kEnd) || options.number(kStart) > options.number(kEnd)) {
    options.reject(kKind, "is sequence, which needs a 'start' and an 'end' that is not below it");
  }
  const int64_t start = options.number(kStart);
  const int64_t end = options.number(kEnd);
  const bool whole = type.is_integer() || type.id() == TypeId::kDecimal;
  const Int128 unit = kPowersOfTen[type.scale()];
  if (whole && (start < least(type) / unit || end > greatest(type) / unit)) {
    options.reject(kKind, "is a sequence that does not fit " + type.with_nullable(true).to_string());
  }
  const auto append = [=](int64_t row, Random&, Column& out) {
    if (whole) {
      append_whole((start + row) * unit, out);
    } else {
      out.type().is_text() ? out.append_bytes(absl::StrCat(start + row))
                           : append_floating(static_cast<double>(start + row), out);
    }
  };
  return {.append = append, .rows = static_cast<int64_t>(std::min<Int128>(Int128{end} - start + 1, INT64_MAX))};
}

Append random_scalar(const Type& type, const Options& options) {
  switch (type.id()) {
    case TypeId::kNull:
      return [](int64_t, Random&, Column& out) { out.append_null(); };
    case TypeId::kBoolean:
      return [](int64_t, Random& random, Column& out) { append_whole(random() & 1, out); };
    case TypeId::kDate:
    case TypeId::kTime:
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return present(type, options);
    case TypeId::kFloat:
    case TypeId::kDouble:
      return random_floating(type, options);
    default:
      return type.layout() == Layout::kBytes ? random_bytes(type, options) : random_whole(type, options);
  }
}

}  // namespace

OptionTable field_options() { return kFieldOptions; }

FieldGenerator make_field_generator(const std::string& path, const Type& type, OptionReader& reader) {
  const Options options = reader.read(kFieldOptions, absl::StrCat("fields.", path, "."));
  if (options.text(kKind) == "sequence") {
    return sequence(type, options);
  }
  FieldGenerator generator = type.fields().empty() ? FieldGenerator{.append = random_scalar(type, options)}
                                                   : nested(path, type, options, reader);
  const double null_rate = read_double(options, kNullRate, 0);
  if (null_rate < 0 || null_rate > 1 || (null_rate > 0 && !type.nullable())) {
    options.reject(kNullRate, "must be from 0 to 1, and 0 for a NOT NULL field");
  }
  if (null_rate > 0) {
    generator.append = [null_rate, value = generator.append](int64_t row, Random& random, Column& out) {
      std::bernoulli_distribution(null_rate)(random) ? out.append_null() : value(row, random, out);
    };
  }
  return generator;
}

}  // namespace millrace::datagen
