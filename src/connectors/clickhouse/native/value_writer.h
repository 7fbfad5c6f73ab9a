#pragma once

#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "connectors/clickhouse/native/column_writer.h"
#include "core/decimal.h"

// The writers of single values, and what they share.
namespace millrace::clickhouse {

// Writes one value after another. A NULL becomes any value at all: the writer above this one deals with it.
class ValueWriter : public ColumnWriter {
 public:
  // A row that does not fit, and more on why if its value and the type's name do not tell.
  struct BadRow {
    size_t row = 0;
    std::string_view why;
  };
  using BadRows = std::vector<BadRow>;

  ValueWriter(const ColumnType& to, bool always_fits) : type_name_(to.name), always_fits_(always_fits) {}

  void write(Parts parts, RequestBody& body, Misfits& misfits) final;
  bool may_misfit(const Column& /*column*/) const final { return !always_fits_; }

  // Writes bytes for bad rows too.
  virtual void write_values(const Column& column, Bytes& out, BadRows& bad) = 0;

 private:
  std::string type_name_;
  bool always_fits_;
};

using ValueWriterPtr = std::unique_ptr<ValueWriter>;

// Each is null where the pair of types is impossible.
ValueWriterPtr make_number_writer(const Type& from, const ColumnType& to, const WriterContext& context);
ValueWriterPtr make_time_writer(const Type& from, const ColumnType& to, const WriterContext& context);
ValueWriterPtr make_text_writer(const Type& from, const ColumnType& to, const WriterContext& context);

// Spells values as CAST does, and hands them to a writer of text.
ValueWriterPtr make_through_text(ValueWriterPtr text_writer, const ColumnType& to, const WriterContext& context);

// What a conversion returns: nothing if the value fits, and otherwise BadRow::why.
using Problem = const char*;
inline constexpr Problem kFits = nullptr;
inline constexpr Problem kDoesNotFit = "";

// The bytes to put under a NULL. The server's functions read them too, and fail on a number that an Enum lacks.
std::string default_value(const ColumnType& type);

// Applies `Problem convert(Value, char* out)` to each row. It may write up to kVectorSlack bytes, of which the type's
// width are kept: storing a whole little-endian number is how it is narrowed, with one loop for all widths.
template <typename Value, typename Convert>
class FixedWidthWriter final : public ValueWriter {
 public:
  FixedWidthWriter(const ColumnType& to, bool always_fits, Convert convert)
      : ValueWriter(to, always_fits), filler_(default_value(to)), convert_(std::move(convert)) {}

  void write_values(const Column& column, Bytes& out, BadRows& bad) override {
    const size_t rows = column.size();
    const size_t width = filler_.size();
    char* place = out.extend(rows * width);
    [[maybe_unused]] const char* values = column.data().data();
    for (size_t row = 0; row < rows; ++row, place += width) {
      Problem problem = kFits;
      if constexpr (std::is_same_v<Value, std::string_view>) {
        problem = convert_(column.bytes(row), place);
      } else {
        problem = convert_(reinterpret_cast<const Value*>(values)[row], place);
      }
      if (problem != kFits) [[unlikely]] {
        filler_.copy(place, width);
        bad.push_back({.row = row, .why = problem});
      }
    }
  }

 private:
  std::string filler_;
  Convert convert_;
};

template <typename Value, typename Convert>
ValueWriterPtr make_fixed_width(const ColumnType& to, Convert convert, bool always_fits = false) {
  return std::make_unique<FixedWidthWriter<Value, Convert>>(to, always_fits, std::move(convert));
}

template <typename Number>
Problem store(Number number, char* out) {
  std::memcpy(out, &number, sizeof(number));
  return kFits;
}

// The same, for a column of any integer type or of booleans. Null for other types.
template <typename Convert>
ValueWriterPtr make_from_integer(const Type& from, const ColumnType& to, Convert convert, bool always_fits = false) {
  switch (from.id()) {
    case TypeId::kBoolean:
    case TypeId::kTinyInt:
      return make_fixed_width<int8_t>(to, std::move(convert), always_fits);
    case TypeId::kSmallInt:
      return make_fixed_width<int16_t>(to, std::move(convert), always_fits);
    case TypeId::kInt:
      return make_fixed_width<int32_t>(to, std::move(convert), always_fits);
    case TypeId::kBigInt:
      return make_fixed_width<int64_t>(to, std::move(convert), always_fits);
    default:
      return nullptr;
  }
}

// Stores the integers from `min` to `max`.
struct StoreBetween {
  int64_t min = 0;
  int64_t max = 0;

  Problem operator()(int64_t value, char* out) const {
    return value >= min && value <= max ? store(value, out) : kDoesNotFit;
  }
};

}  // namespace millrace::clickhouse
