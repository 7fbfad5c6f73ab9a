#pragma once

#include <functional>
#include <optional>

#include "connectors/postgres/catalog.h"
#include "core/column.h"
#include "core/time_zone.h"

namespace millrace::postgres {

// Null if a value fits its column. Otherwise why it does not, or "" if the value and the type's name tell.
using Problem = const char*;
inline constexpr Problem kFits = nullptr;
inline constexpr Problem kDoesNotFit = "";

// Spells values as the server reads them, and finds those that the column cannot hold.
//
// Threads: one at a time.
struct ValueWriter {
  // Appends a value that is not NULL, with no quoting or escaping. After a Problem, `out` ends with anything.
  std::function<Problem(const Column& column, size_t row, Bytes& out)> write;
  bool always_fits = false;
  bool plain = false;  // Its text never has a quote, backslash, comma, brace, tab or line break.
};

struct ValueRules {
  TimeZone zone;
  bool lengths_in_bytes = false;
  bool refuses_empty_text = false;  // It would become a NULL, which the column cannot hold.
  // GaussDB's COPY takes an empty field of any type but text for NULL, and its MySQL mode reads '12x' as 12.
  bool reads_leniently = false;
  bool empty_is_null = false;
};

// Gives nothing if no value of the one type can go into the other.
std::optional<ValueWriter> make_value_writer(const Type& from, const ColumnType& to, const ValueRules& rules);

// The parts of make_value_writer() for single values that are not text.
std::optional<ValueWriter> make_number_writer(const Type& from, const ColumnType& to);
std::optional<ValueWriter> make_time_writer(const Type& from, const ColumnType& to, const TimeZone& zone);
// For text into a column of numbers, if the server cannot be trusted to refuse what is none.
ValueWriter make_numeral_writer(const ColumnType& to);
// Spells any value as Flink does.
ValueWriter make_plain_writer(const TimeZone& zone = {});

}  // namespace millrace::postgres
