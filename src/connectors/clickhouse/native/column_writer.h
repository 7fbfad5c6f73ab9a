#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "connectors/clickhouse/http/request_body.h"
#include "connectors/clickhouse/native/column_type.h"
#include "core/column.h"
#include "core/time_zone.h"
#include "core/varint.h"

namespace millrace::clickhouse {

// One column of several batches.
using Parts = std::span<const Column* const>;

// A value that its ClickHouse column cannot hold.
struct Misfit {
  size_t part = 0;
  size_t row = 0;
  std::string reason;
};
using Misfits = std::vector<Misfit>;

// Writes values of one SQL type as one ClickHouse type, in the Native format. To check values is to write them and
// drop the bytes, so the check and the conversion cannot disagree.
//
// Threads: one at a time.
class ColumnWriter {
 public:
  virtual ~ColumnWriter() = default;

  // What the format wants once, before all of a column's data.
  virtual void write_prefix(Bytes& /*out*/) const {}
  // If it adds a misfit, the bytes must not be sent.
  virtual void write(Parts parts, RequestBody& body, Misfits& misfits) = 0;
  // Quickly tells whether write() could find a misfit.
  virtual bool may_misfit(const Column& column) const = 0;
};

struct DayRange {
  int64_t first = 0;  // Days since 1970.
  int64_t last = 0;

  bool operator==(const DayRange&) const = default;
};

// What differs between the types of one version of ClickHouse and another's.
struct TypeTraits {
  DayRange date;    // Also of DateTime.
  DayRange date32;  // Also of DateTime64.
  // Otherwise a LowCardinality column takes plain values, outside a Map and a Nullable.
  bool needs_dictionaries = false;

  bool operator==(const TypeTraits&) const = default;
};

struct WriterContext {
  TimeZone zone;  // In which wall clocks are read.
  TypeTraits traits;
};

// Null if no value of the one type can become the other.
std::unique_ptr<ColumnWriter> make_writer(const Type& from, const ColumnType& to, const WriterContext& context);

// Writes one field of an ARRAY<ROW> as an array: one of the columns into which ClickHouse flattens a Nested column.
std::unique_ptr<ColumnWriter> make_nested_writer(const Type& from, size_t field, const ColumnType& to,
                                                 const WriterContext& context);

// Its length as a varint, then its bytes.
void append_string(std::string_view text, Bytes& out);
void append_uint64(uint64_t value, Bytes& out);

}  // namespace millrace::clickhouse
