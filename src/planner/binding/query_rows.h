#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "planner/binding/bind_context.h"
#include "planner/binding/scope.h"
#include "sql/syntax.h"

namespace millrace {

// The rows that one SELECT has made so far, and what its expressions mean over them.
//
// Subqueries, aggregates and OVER calls are not functions of one row. A step that computes one adds columns to the
// rows, and defines that piece of syntax as a value over them; bind() then finds it in any expression.
//
// Invariant: except for group(), a step keeps the columns that are there, in their places.
class QueryRows {
 public:
  QueryRows(NodeId first, Scope names, const BindContext& context)
      : node(first), scope(std::move(names)), context_(context) {}

  // Each gives an expression over the columns of `node`.
  Expression bind(const sql::Expr& syntax) const;
  Expression bind_condition(const sql::Expr& syntax) const;
  // The same for what was bound in `scope`. Throws at `span` if it needs a column that GROUP BY has not kept.
  Expression over_rows(Expression value, SourceSpan span) const;

  // `value` sees the columns of `node`.
  void define(const sql::Expr& syntax, Expression value);

  struct GroupKey {
    Expression before;  // Over the columns that the rows had.
    Expression after;   // Over those of the groups.
  };
  // From now on the rows are groups, and the columns of FROM are known only as far as they make up a key.
  void group(NodeId groups, std::vector<GroupKey> keys);

  const BindContext& context() const { return context_; }

  NodeId node;
  Scope scope;

 private:
  const BindContext& context_;
  bool has_definitions_ = false;
  std::optional<std::vector<GroupKey>> keys_;
  Schema ungrouped_;
};

inline bool is_over_call(const sql::Expr& syntax) { return syntax.clauses && syntax.clauses->over; }

// Calls `visit` for an expression and, where that returns true, for its parts: the arguments, and those of FILTER,
// ORDER BY and OVER. It does not enter subqueries.
void walk_syntax(const sql::Expr& syntax, const std::function<bool(const sql::Expr&)>& visit);

}  // namespace millrace
