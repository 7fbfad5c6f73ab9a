#pragma once

#include <span>
#include <string>

#include "planner/binding/bind_context.h"
#include "planner/keyed/keyed_operation.h"
#include "sql/syntax.h"

namespace millrace {

// Combines the nodes of a set operation's operands.
NodeId apply_set_operators(const sql::SetOperation& operation, std::span<const NodeId> operands,
                           const BindContext& context);

// INTERSECT or EXCEPT. All columns of both inputs are the key, and are its own columns too.
class SetOperation final : public KeyedOperation {
 public:
  std::string_view name() const override { return intersects ? "INTERSECT" : "EXCEPT"; }
  std::string describe(std::span<const Schema> working) const override;
  Changes changes(const LogicalNode& node, std::span<const Changes> inputs) const override;

  bool intersects = false;
  bool all = false;
  bool waits_for_end = false;  // Batch mode.
};

// The inputs have the same types.
NodeId add_set_operation(NodeId left, NodeId right, const sql::SetOperator& set_operator, const BindContext& context);

}  // namespace millrace
