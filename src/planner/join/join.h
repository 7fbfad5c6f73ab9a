#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "planner/binding/bind_context.h"
#include "planner/changes.h"
#include "planner/join/join_kind.h"

namespace millrace {

struct JoinRequest {
  JoinKind kind = JoinKind::kInner;
  NodeId left = 0;
  NodeId right = 0;
  // All must be TRUE. They see the left columns, then the right ones. Both `=` and IS NOT DISTINCT FROM make keys.
  std::vector<Expression> conditions;
  SourceSpan span;
  std::array<std::optional<int64_t>, 2> ttl_millis;  // By side, in place of the job's.
};

// Chooses among a regular, an interval and a window join. Gives the left columns and then, unless it is a semi or anti
// join, the right ones.
NodeId add_join(JoinRequest request, const BindContext& context);

// A node's changes, or inserts if it has a fault: that is reported when a job uses it, not when a view is declared.
Changes known_changes(NodeId node, const BindContext& context);

}  // namespace millrace
