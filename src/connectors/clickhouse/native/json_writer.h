#pragma once

#include "connectors/clickhouse/native/value_writer.h"

namespace millrace::clickhouse {

// Writes a JSON column from text that holds a JSON object, from a ROW, or from a MAP with text keys.
// Null for other types.
ValueWriterPtr make_json_writer(const Type& from, const ColumnType& to, const WriterContext& context);

}  // namespace millrace::clickhouse
