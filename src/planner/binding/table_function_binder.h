#pragma once

#include "planner/binding/bind_context.h"
#include "planner/binding/scope.h"
#include "sql/syntax.h"

namespace millrace {

// Whether an item of FROM is UNNEST or a user's table function. Throws for a call of anything else.
bool is_table_function(const sql::TableRef& item, const BindContext& context);

struct BoundTableFunction {
  NodeId node = 0;  // The columns of the input, then the function's.
  Schema columns;   // The function's, under the names that the item gives them.
};

// Joins each row of `input`, whose columns `scope` names, with the rows that the item's function gives for it.
BoundTableFunction bind_table_function(const sql::TableRef& item, NodeId input, bool left_outer, const Scope& scope,
                                       const BindContext& context);

// The LEFT JOIN `node` of a table function, with a condition over its columns.
NodeId left_join_on(NodeId node, Expression condition, const sql::TableRef& item, const BindContext& context);

// Whether it is a LEFT JOIN. Throws for the joins that a table function cannot be the right side of.
bool check_table_function_join(const sql::Join& join);

}  // namespace millrace
