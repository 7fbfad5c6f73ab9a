#pragma once

#include <string_view>

#include "connectors/postgres/catalog.h"
#include "core/column.h"
#include "core/time_zone.h"

namespace millrace::postgres {

// Turns the server's text for one column into the type that the job declares. Decimals are rounded, and fractions of a
// second cut, to that type; any other difference makes a value not fit.
//
// Threads: one at a time.
class ValueReader {
 public:
  // Whether any value of the one type can be one of the other.
  static bool can_read(const ColumnType& stored, const Type& declared);

  ValueReader(const ColumnType& stored, const Type& declared, TimeZone zone, const ServerInfo& server);

  // Returns false if the value does not fit; `out` may then hold part of it.
  bool read(std::string_view text, Column& out) const { return read_(*this, text, out); }

 private:
  using Read = bool (*)(const ValueReader& self, std::string_view text, Column& out);

  Read choose(const Type& declared, bool trusts_utf8) const;
  template <typename Float>
  static bool read_shortest(const ValueReader& self, std::string_view text, Column& out);
  bool read_moment(std::string_view text, Column& out) const;
  bool read_array(std::string_view& text, Column& out) const;
  bool read_element(std::string_view& text, Column& out) const;

  TypeKind kind_;
  TimeZone zone_;
  Read read_exact_ = nullptr;  // Takes the text at its word.
  Read read_scalar_ = nullptr;
  Read read_ = nullptr;
};

// The integer that a number's text stands for, such as "12", "12.00" or "1.2e+01".
bool parse_whole_number(std::string_view text, int64_t& value);

bool is_integer(TypeKind kind);
bool is_number(TypeKind kind);
bool is_varying_text(TypeKind kind);
// A date or a timestamp.
bool is_moment(TypeKind kind);

}  // namespace millrace::postgres
