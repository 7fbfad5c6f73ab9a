#pragma once

#include "planner/binding/bind_context.h"
#include "planner/binding/query_binder.h"
#include "sql/syntax.h"

namespace millrace {

// Gives the sink's node, whose input is the query converted to the table's columns.
NodeId bind_insert(const sql::Insert& insert, QueryBinder& queries, const BindContext& context);
// The same for a query that is bound already.
NodeId bind_insert(const sql::Insert& insert, NodeId query, const BindContext& context);

}  // namespace millrace
