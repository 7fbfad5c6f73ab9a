#pragma once

#include <algorithm>
#include <cstddef>

#include "core/batch.h"

namespace millrace {

// What a row takes in a column even if it is NULL.
inline size_t least_row_bytes(const Column& column) {
  const Layout layout = column.type().layout();
  size_t bytes = 1 + (layout == Layout::kBytes || layout == Layout::kList ? sizeof(uint32_t) : column.type().width());
  for (size_t i = 0; layout == Layout::kStruct && i < column.child_count(); ++i) {
    bytes += least_row_bytes(column.child(i));
  }
  return bytes;
}

// How many records to decode into a batch at most. A short record that leaves out most columns of a wide table takes
// far more room as a row, so the records' bytes do not bound the batch.
inline size_t most_records_for(const Batch& batch) {
  constexpr size_t kFewest = 64;
  size_t bytes = 1;
  for (const ColumnPtr& column : batch.columns) {
    bytes += least_row_bytes(*column);
  }
  return std::clamp(2 * kBatchBytes / bytes, kFewest, kBatchRecords);
}

}  // namespace millrace
