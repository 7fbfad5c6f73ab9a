#pragma once

#include <optional>
#include <span>
#include <vector>

#include "planner/aggregate/group_aggregate.h"
#include "planner/binding/query_rows.h"

namespace millrace {

// The older form of a window aggregate, such as GROUP BY TUMBLE(...). Its expressions see the rows before grouping.
struct GroupWindow {
  struct Property {
    const sql::Expr* call = nullptr;  // Such as TUMBLE_START(...).
    Expression value;                 // Made of `keys`.
  };

  const sql::Expr* call = nullptr;  // The element of GROUP BY.
  std::vector<Expression> keys;     // They stand in for it.
  std::vector<Property> properties;
};

// Is asked before the keys are bound, and may add columns to `rows`. `later` is as for bind_grouping().
std::optional<GroupWindow> bind_group_window(const sql::Select& select, std::span<const sql::Expr* const> later,
                                             QueryRows& rows);

// If the keys hold a window, adds the aggregate, which gives the columns of grouped_schema().
std::optional<NodeId> add_window_aggregate(const Grouping& grouping, const BindContext& context, SourceSpan span);

}  // namespace millrace
