#pragma once

#include <cstdint>
#include <string>

#include "core/decimal.h"
#include "planner/binding/query_rows.h"
#include "planner/rank/ordering.h"

namespace millrace {

// The rows of its partition that an aggregate reads for one row.
struct OverFrame {
  struct Edge {
    enum class Kind : uint8_t {
      kUnbounded,
      kRows,      // `offset` rows later.
      kPeers,     // Those that tie with the row.
      kDistance,  // Where the sort key is `offset` further on, by exact_position(); for FLOAT and DOUBLE, `real`.
    };

    Kind kind = Kind::kUnbounded;
    Int128 offset = 0;  // Negative for PRECEDING.
    double real = 0;
  };

  Edge from;
  Edge to{.kind = Edge::Kind::kPeers};
  std::string text = "RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW";

  bool slides() const { return from.kind != Edge::Kind::kUnbounded; }
  bool measures() const { return from.kind == Edge::Kind::kDistance || to.kind == Edge::Kind::kDistance; }
  bool ends_at_current_row() const { return to.kind != Edge::Kind::kUnbounded && to.offset == 0 && to.real == 0; }
};

// `sorted` has the window's ORDER BY.
OverFrame bind_frame(const sql::Frame& syntax, const OrderedSide& sorted, const QueryRows& rows, SourceSpan span);

// An exact number, or a time, in the units of its type. Those of a timestamp with up to three digits are milliseconds.
Int128 exact_position(const Column& column, size_t row);

}  // namespace millrace
