#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "planner/aggregate/aggregate_call.h"
#include "planner/binding/bind_context.h"
#include "sql/syntax.h"

namespace millrace {

// `name` is in upper case. GROUPING, and functions that need OVER such as RANK and LAG, are not among them.
bool is_aggregate(std::string_view name);
// Whether it calls one without OVER, and no function of the user's has taken the name.
bool is_aggregate_call(const sql::Expr& syntax, const BindContext& context);

// Expressions without repeats.
class ExpressionList {
 public:
  // Each gives its place.
  size_t add(Expression value);
  std::optional<size_t> find(const Expression& value) const;

  const std::vector<Expression>& values() const { return values_; }

 private:
  std::vector<Expression> values_;
  std::multimap<size_t, size_t> by_hash_;
};

// A call whose parts are bound.
struct AggregateRequest {
  std::string_view name;
  std::vector<Expression> arguments;  // None for COUNT(*).
  std::optional<Expression> filter;
  std::vector<std::pair<Expression, EncodedRows::Order>> order_by;
  bool distinct = false;
  bool ignore_nulls = false;
  bool never_empty = false;  // Whether every group has a row, so that SUM of a NOT NULL column is NOT NULL.
};

// The aggregate calls of one operation, and the values that they read of each row. Equal ones are there once.
class AggregateList {
 public:
  using BindArgument = std::function<Expression(const sql::Expr&)>;

  // Each checks and types a call, and gives its place in calls(). The first does not look at OVER.
  size_t add(const sql::Expr& call, const BindArgument& bind, const BindContext& context, bool never_empty = false);
  size_t add(AggregateRequest request, const BindContext& context, SourceSpan span);

  const std::vector<AggregateCall>& calls() const { return calls_; }
  // To be made working columns, in this order.
  const std::vector<Expression>& arguments() const { return arguments_.values(); }

 private:
  std::vector<AggregateCall> calls_;
  ExpressionList arguments_;
  Schema numbered_;  // The arguments, named by their places.
  std::map<std::string, size_t> by_description_;
};

}  // namespace millrace
