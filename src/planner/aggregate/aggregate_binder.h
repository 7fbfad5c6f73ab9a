#pragma once

#include <span>

#include "planner/binding/query_rows.h"

namespace millrace {

// Applies GROUP BY, and computes the aggregates in `later`: the expressions of the clauses that come after it. Does
// nothing if there is neither.
void bind_grouping(const sql::Select& select, std::span<const sql::Expr* const> later, QueryRows& rows,
                   SourceSpan span);

// One of each row.
NodeId add_distinct(NodeId input, const BindContext& context, SourceSpan span);

}  // namespace millrace
