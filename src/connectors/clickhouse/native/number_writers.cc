#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "connectors/clickhouse/native/value_writer.h"
#include "core/parse_value.h"

namespace millrace::clickhouse {
namespace {

constexpr Problem kNotWhole = "it is not a whole number";
constexpr Problem kNotANumber = "it is not a number";
constexpr Int128 kMaxInt128 = static_cast<Int128>(~UInt128{0} >> 1);

// Sends values whose bytes are already right.
class CopyWriter final : public ValueWriter {
 public:
  explicit CopyWriter(const ColumnType& to) : ValueWriter(to, true) {}

  void write_values(const Column& column, Bytes& out, BadRows& /*bad*/) override { append(out, view(column.data())); }
};

// The values of an exact type, without the decimal point, as far as they lie within 128 signed bits.
struct Bounds {
  Int128 min = 0;
  Int128 max = 0;

  static Bounds of_bits(size_t bits, bool is_signed) {
    const size_t value_bits = std::min<size_t>(is_signed ? bits - 1 : bits, 127);
    const Int128 max = kMaxInt128 >> (127 - value_bits);
    return {.min = is_signed ? -max - 1 : 0, .max = max};
  }
  static Bounds of_digits(int digits) {
    const Int128 max = digits > kMaxDecimalPrecision ? kMaxInt128 : kPowersOfTen[digits] - 1;
    return {.min = -max, .max = max};
  }
  static Bounds of(const Type& type) {
    if (type.id() == TypeId::kDecimal) {
      return of_digits(type.precision());
    }
    return type.is_integer() ? of_bits(8 * type.width(), true) : of_bits(1, false);
  }
  static Bounds of(const ColumnType& type) {
    if (type.kind == TypeKind::kDecimal) {
      return of_digits(type.precision);
    }
    return of_bits(type.kind == TypeKind::kBool ? 1 : 8 * type.width, type.is_signed);
  }

  bool contains(Int128 value) const { return value >= min && value <= max; }
  bool contains(const Bounds& other) const { return contains(other.min) && contains(other.max); }
};

// Fills 256 bits.
Problem store_extended(Int128 value, char* out) {
  store(value, out);
  return store(value >> 127, out + sizeof(value));
}

// An integer of up to 256 bits, for what does not fit in Int128.
class WideNumber {
 public:
  explicit WideNumber(bool negative) : negative_(negative) {}

  void multiply_add(uint64_t factor, uint64_t addend) {
    UInt128 carry = addend;
    for (uint64_t& word : magnitude_) {
      carry += UInt128{word} * factor;
      word = static_cast<uint64_t>(carry);
      carry >>= 64;
    }
    overflowed_ |= carry != 0;
  }

  // Stores it in two's complement, if that needs no more than `width` bytes.
  Problem store_as(size_t width, bool is_signed, char* out) const {
    WideNumber bits = *this;
    const bool below_zero = negative_ && magnitude_ != decltype(magnitude_){};
    if (below_zero) {
      std::ranges::transform(magnitude_, bits.magnitude_.begin(), [](uint64_t word) { return ~word; });
      bits.multiply_add(1, 1);
    }
    store(bits.magnitude_, out);
    const char fill = static_cast<char>(below_zero ? -1 : 0);
    const bool sign_is_right = is_signed ? (static_cast<int8_t>(out[width - 1]) < 0) == below_zero : !below_zero;
    const bool fits = std::all_of(out + width, out + sizeof(magnitude_), [&](char byte) { return byte == fill; });
    return !overflowed_ && sign_is_right && fits ? kFits : kDoesNotFit;
  }

  bool is_below(const WideNumber& limit) const {
    return std::lexicographical_compare(magnitude_.rbegin(), magnitude_.rend(), limit.magnitude_.rbegin(),
                                        limit.magnitude_.rend());
  }

 private:
  bool negative_;
  bool overflowed_ = false;
  std::array<uint64_t, 4> magnitude_{};  // The lowest word first.
};

// A number in decimal or exponent notation: its digits, and how many of them stand before the point.
struct Numeral {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  int64_t point = 0;

  static std::optional<Numeral> parse(std::string_view text) {
    constexpr int kMaxExponent = 1000;
    Numeral numeral{.negative = text.starts_with('-')};
    text.remove_prefix(numeral.negative || text.starts_with('+') ? 1 : 0);
    int exponent = 0;
    if (const size_t at = text.find_first_of("eE"); at != std::string_view::npos) {
      if (!absl::SimpleAtoi(text.substr(at + 1), &exponent)) {
        return std::nullopt;
      }
      text = text.substr(0, at);
    }
    numeral.whole = text.substr(0, text.find('.'));
    numeral.fraction = text.substr(std::min(numeral.whole.size() + 1, text.size()));
    numeral.point = std::ssize(numeral.whole) + exponent;
    const bool valid = numeral.size() > 0 && exponent <= kMaxExponent &&
                       std::ranges::all_of(numeral.whole, absl::ascii_isdigit) &&
                       std::ranges::all_of(numeral.fraction, absl::ascii_isdigit);
    return valid ? std::optional(numeral) : std::nullopt;
  }

  int64_t size() const { return std::ssize(whole) + std::ssize(fraction); }
  // Zero beyond both ends.
  uint64_t digit(int64_t index) const {
    if (index < 0 || index >= size()) {
      return 0;
    }
    return (index < std::ssize(whole) ? whole[index] : fraction[index - whole.size()]) - '0';
  }
};

// Text into an integer or decimal of any width. The SQL parsers end at 38 digits.
class ParseExact {
 public:
  explicit ParseExact(const ColumnType& to) : to_(to) {
    limit_.multiply_add(1, 1);
    for (int i = 0; i < to.precision; ++i) {
      limit_.multiply_add(10, 0);
    }
  }

  Problem operator()(std::string_view text, char* out) const {
    const std::optional<Numeral> numeral = Numeral::parse(trim(text));
    if (!numeral) {
      return kNotANumber;
    }
    const int64_t kept = numeral->point + to_.scale;
    WideNumber number(numeral->negative);
    for (int64_t i = 0; i < kept; ++i) {
      number.multiply_add(10, numeral->digit(i));
    }
    if (to_.kind == TypeKind::kDecimal) {
      number.multiply_add(1, numeral->digit(kept) >= 5 ? 1 : 0);
      return number.is_below(limit_) ? number.store_as(to_.width, true, out) : kDoesNotFit;
    }
    for (int64_t i = std::max<int64_t>(kept, 0); i < numeral->size(); ++i) {
      if (numeral->digit(i) != 0) {
        return kNotWhole;
      }
    }
    return number.store_as(to_.width, to_.is_signed, out);
  }

 private:
  ColumnType to_;
  WideNumber limit_{false};  // Ten to the power of the precision.
};

ValueWriterPtr make_exact_from_text(const ColumnType& to) {
  if (to.kind != TypeKind::kBool) {
    return make_fixed_width<std::string_view>(to, ParseExact(to));
  }
  return make_fixed_width<std::string_view>(to, [](std::string_view text, char* out) {
    bool value = false;
    return absl::SimpleAtob(trim(text), &value) ? store(value, out) : kDoesNotFit;
  });
}

// Integers and decimals into a type with at least their scale.
ValueWriterPtr make_scaling_up(const Type& from, const ColumnType& to, int digits) {
  const Int128 factor = kPowersOfTen[digits];
  const Bounds target = Bounds::of(to);
  const Bounds allowed{.min = target.min / factor, .max = target.max / factor};
  const bool always_fits = allowed.contains(Bounds::of(from));
  if (always_fits && digits == 0 && from.width() == to.width) {
    return std::make_unique<CopyWriter>(to);
  }
  const auto convert = [=](Int128 value, char* out) {
    return allowed.contains(value) ? store_extended(value * factor, out) : kDoesNotFit;
  };
  return from.id() == TypeId::kDecimal ? make_fixed_width<Int128>(to, convert, always_fits)
                                       : make_from_integer(from, to, convert, always_fits);
}

// A decimal column rounds; an integer column takes whole numbers only.
ValueWriterPtr make_scaling_down(const Type& from, const ColumnType& to) {
  const bool rounds = to.kind == TypeKind::kDecimal;
  return make_fixed_width<Int128>(
      to, [rounds, target = Bounds::of(to), from_scale = from.scale(), to_scale = to.scale](Int128 value, char* out) {
        if (!rounds && value % kPowersOfTen[from_scale] != 0) {
          return kNotWhole;
        }
        const std::optional<Int128> scaled = rescale(value, from_scale, kMaxDecimalPrecision, to_scale);
        return scaled && target.contains(*scaled) ? store_extended(*scaled, out) : kDoesNotFit;
      });
}

template <typename Float>
ValueWriterPtr make_integer_from_float(const ColumnType& to) {
  return make_fixed_width<Float>(to, [target = Bounds::of(to)](double value, char* out) {
    if (std::trunc(value) != value) {
      return kNotWhole;
    }
    const bool fits = std::abs(value) < 0x1p127 && target.contains(static_cast<Int128>(value));
    return fits ? store_extended(static_cast<Int128>(value), out) : kDoesNotFit;
  });
}

ValueWriterPtr make_exact(const Type& from, const ColumnType& to, const WriterContext& context) {
  if (from.is_text()) {
    return make_exact_from_text(to);
  }
  if (!from.is_numeric() && from.id() != TypeId::kBoolean) {
    return nullptr;
  }
  if (from.is_floating() && to.kind != TypeKind::kDecimal) {
    return from.id() == TypeId::kFloat ? make_integer_from_float<float>(to) : make_integer_from_float<double>(to);
  }
  const int added_digits = to.scale - from.scale();
  const int source_digits = from.id() == TypeId::kDecimal ? from.precision() : 19;
  const bool exceeds_int128 =
      to.precision > kMaxDecimalPrecision && source_digits + added_digits > kMaxDecimalPrecision;
  if (from.is_floating() || exceeds_int128) {
    return from.is_numeric() ? make_through_text(make_exact_from_text(to), to, context) : nullptr;
  }
  return added_digits >= 0 ? make_scaling_up(from, to, added_digits) : make_scaling_down(from, to);
}

// A floating-point column takes the nearest value that it has.
template <typename Float>
ValueWriterPtr make_floating(const Type& from, const ColumnType& to, const WriterContext& context) {
  if (from.is_floating() && from.width() == to.width) {
    return std::make_unique<CopyWriter>(to);
  }
  const auto convert = [](auto value, char* out) {
    const auto nearest = static_cast<Float>(value);
    return std::isinf(nearest) && !std::isinf(value) ? kDoesNotFit : store(nearest, out);
  };
  const auto parse = [](std::string_view text, char* out) {
    Float value = 0;
    const Parsed parsed = parse_floating(trim(text), value);
    if (parsed == Parsed::kMalformed) {
      return kNotANumber;
    }
    return parsed == Parsed::kOk ? store(value, out) : kDoesNotFit;
  };
  switch (from.id()) {
    case TypeId::kFloat:
      return make_fixed_width<float>(to, convert, true);
    case TypeId::kDouble:
      return make_fixed_width<double>(to, convert);
    case TypeId::kDecimal:
      return make_through_text(make_fixed_width<std::string_view>(to, parse), to, context);
    default:
      return from.is_text() ? make_fixed_width<std::string_view>(to, parse)
                            : make_from_integer(from, to, convert, true);
  }
}

}  // namespace

ValueWriterPtr make_number_writer(const Type& from, const ColumnType& to, const WriterContext& context) {
  if (to.kind != TypeKind::kFloat) {
    return make_exact(from, to, context);
  }
  return to.width == sizeof(float) ? make_floating<float>(from, to, context) : make_floating<double>(from, to, context);
}

}  // namespace millrace::clickhouse
