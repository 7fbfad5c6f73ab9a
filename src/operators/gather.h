#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/column.h"

namespace millrace {

inline constexpr uint32_t kAbsentRow = UINT32_MAX;

// As Column::append_rows(), with a NULL for each kAbsentRow.
inline void gather_or_null(const Column& from, std::span<const uint32_t> rows, Column& out) {
  for (auto next = rows.begin(); next != rows.end();) {
    const auto gap = std::find(next, rows.end(), kAbsentRow);
    out.append_rows(from, {next, gap});
    next = std::find_if(gap, rows.end(), [](uint32_t row) { return row != kAbsentRow; });
    out.append_nulls(next - gap);
  }
}

}  // namespace millrace
