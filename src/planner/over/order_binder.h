#pragma once

#include <string>
#include <vector>

#include "planner/binding/query_rows.h"
#include "planner/rank/ordering.h"

namespace millrace {

// The columns that a query gives, over the columns of its QueryRows.
struct SelectList {
  std::vector<Expression> columns;
  std::vector<std::string> names;
};

// NULL is the lowest value, unless the key says otherwise.
EncodedRows::Order order_of(const sql::SortKey& key);

// Lets the names of the selected columns stand for them in an expression. They hide those of FROM.
void define_selected_names(const sql::Expr& syntax, const SelectList& list, QueryRows& rows);

// The keys of ORDER BY, as columns of the list. Those that it lacks are added to it, without a name.
std::vector<SortExpression> bind_sort_keys(const std::vector<sql::SortKey>& keys, QueryRows& rows, SelectList& list);

// Applies ORDER BY, OFFSET and LIMIT. Only the `outermost` query's rows have an order that anything could see.
NodeId order_and_limit(NodeId input, std::vector<SortExpression> keys, const sql::Query& query, bool outermost,
                       const BindContext& context);

// LIMIT over retractions.
NodeId limit_updates(LogicalPlan& plan, NodeId input, const LimitNode& limit, const Settings& settings);

// The node without its columns from `width` on.
NodeId first_columns(LogicalPlan& plan, NodeId node, size_t width, SourceSpan span);

}  // namespace millrace
