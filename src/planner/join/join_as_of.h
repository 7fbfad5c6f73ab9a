#pragma once

#include <vector>

#include "planner/binding/scope.h"
#include "planner/join/join.h"
#include "sql/syntax.h"

namespace millrace {

// A join FOR SYSTEM_TIME AS OF: a lookup at a processing time, and a temporal join at an event time. `both` has the
// columns of both sides, and so has the result. `where` is the WHERE that follows at once, or null.
NodeId bind_join_as_of(const sql::Join& join, JoinRequest request, const Scope& both, const sql::Expr* where,
                       const BindContext& context);

// A table, or a view, as a projection over filters. The expressions see the columns of `base`.
struct TableView {
  NodeId base = 0;
  std::vector<Expression> columns;
  std::vector<Expression> conditions;
};
TableView take_view_apart(LogicalPlan& plan, NodeId node, SourceSpan span);

}  // namespace millrace
