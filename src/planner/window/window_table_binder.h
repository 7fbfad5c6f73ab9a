#pragma once

#include "planner/binding/bind_context.h"
#include "sql/syntax.h"

namespace millrace {

// If the item is TUMBLE, HOP, CUMULATE or SESSION, the query of its TABLE argument; otherwise null.
const sql::Query* windowed_query(const sql::TableRef& item);

// `input` is that query. Gives its columns, then window_start, window_end and window_time.
NodeId bind_window_table(const sql::TableRef& item, NodeId input, const BindContext& context);

}  // namespace millrace
