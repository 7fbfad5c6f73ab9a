#pragma once

#include "planner/binding/bind_context.h"
#include "planner/binding/scope.h"
#include "sql/syntax.h"

namespace millrace {

struct LookupJoinSides {
  NodeId left = 0;
  NodeId right = 0;
  const Scope& scope;  // The columns of both.
};

// Joins with a table FOR SYSTEM_TIME AS OF a processing time. The result has the columns of both sides. An inner join
// whose conditions name no key looks for one in `where`, unless that is null.
NodeId bind_lookup_join(const sql::Join& join, const LookupJoinSides& sides, std::vector<Expression> conditions,
                        const sql::Expr* where, const BindContext& context);

// Refuses the LOOKUP hints that would change a result. The others only tune how Flink waits.
void check_lookup_hints(const sql::Hints& hints);

}  // namespace millrace
