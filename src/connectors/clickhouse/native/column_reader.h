#pragma once

#include <memory>
#include <string>

#include "connectors/clickhouse/native/column_type.h"
#include "connectors/clickhouse/native/column_writer.h"
#include "connectors/clickhouse/native/native_input.h"
#include "core/column.h"
#include "core/time_zone.h"

namespace millrace::clickhouse {

// Reads values of one ClickHouse type, in the Native format, as one SQL type.
//
// Threads: one at a time.
class ColumnReader {
 public:
  virtual ~ColumnReader() = default;

  // What the format has once, before all of a column's data.
  virtual void read_prefix(NativeInput& /*in*/) {}
  // Fills the empty `out` and `misfits`. A row that does not fit holds any value of the type.
  virtual void read(NativeInput& in, size_t rows, Column& out, Misfits& misfits) = 0;
};

using ReaderPtr = std::unique_ptr<ColumnReader>;

// Null if no value of the one type can become the other. Wall clocks are those of `zone`.
ReaderPtr make_reader(const ColumnType& from, const Type& to, const TimeZone& zone);

// The type to ask the server for in place of one that is stored: the same, but with text for JSON and for numbers of
// more than 38 digits. Empty if the stored type will do.
std::string type_to_ask_for(const ColumnType& stored);

// The type inside Nullable and LowCardinality.
const ColumnType& value_type(const ColumnType& type);

}  // namespace millrace::clickhouse
