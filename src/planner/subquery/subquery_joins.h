#pragma once

#include <string_view>
#include <vector>

#include "planner/binding/bind_context.h"
#include "planner/join/join.h"

namespace millrace {

// The rows of a subquery for all rows of the query around it at once. Those for one outer row are the ones for which
// all `links` are TRUE.
struct Subquery {
  // In a link, the columns of `node` count from here, and lower ones are the outer row's.
  static constexpr size_t kFirstColumn = size_t{1} << 32;

  NodeId node = 0;  // Its keys, which are all that the links read of it, and then what it selects.
  size_t key_columns = 0;
  std::vector<Expression> links;
  bool keyed = true;    // Whether all rows for one outer row have the same keys.
  bool single = false;  // Whether there is at most one.
};

// Makes the subquery's columns in a link count from `first`.
Expression place_subquery(Expression value, size_t first);

// Whether `inner` values that equal one `outer` value equal each other, as two BIGINTs that equal a DOUBLE need not.
bool compares_exactly(const Type& inner, const Type& outer);

Expression true_literal();

// Joins some rows with subqueries. The rows keep their columns, and may get more. What is passed or returned sees them.
class SubqueryJoins {
 public:
  // `rows` is updated with each join.
  SubqueryJoins(NodeId& rows, const BindContext& context, SourceSpan span)
      : rows_(rows), context_(context), plan_(context.plan), span_(span) {}

  // Each filters the rows. `subjects` has a value for each selected column, or none for EXISTS.
  void keep_if_in(const Subquery& subquery, const std::vector<Expression>& subjects);
  void keep_if_not_in(const Subquery& subquery, const std::vector<Expression>& subjects);

  // Each gives a BOOLEAN. `is_some` requires a keyed subquery of one column.
  Expression is_in(const Subquery& subquery, const std::vector<Expression>& subjects);
  Expression is_some(const Subquery& subquery, std::string_view comparison, const Expression& subject);

  // The value of a keyed subquery of one column. It fails for a row that has several.
  Expression scalar(const Subquery& subquery);
  // Gives the selected columns. `conditions` count columns as links do.
  std::vector<Expression> join(JoinKind kind, const Subquery& subquery, std::vector<Expression> conditions = {});

  // As a link sees them.
  std::vector<Expression> selected(const Subquery& subquery) const;
  Expression call(std::string_view name, std::vector<Expression> arguments) const;

 private:
  struct Summary {
    std::string_view aggregate;
    Expression argument;
  };

  // Each keeps the keys and the links. What they are given counts columns as links do.
  Subquery project(Subquery subquery, std::vector<Expression> values) const;
  Subquery distinct(Subquery subquery) const;
  Subquery summarize(Subquery subquery, std::vector<Summary> summaries) const;

  std::vector<Expression> equalities(const Subquery& subquery, const std::vector<Expression>& subjects) const;
  std::vector<Expression> possible_equalities(const Subquery& subquery, const std::vector<Expression>& subjects) const;
  Expression has_null(const std::vector<Expression>& values) const;
  Expression has_match(const Subquery& subquery, const std::vector<Expression>& subjects);
  Expression has_match_by_values(Subquery subquery, std::vector<Expression> conditions);
  Expression three_valued(Expression is_true, Expression is_unknown) const;
  Expression meets_null(const Expression& subject, const Expression& found_null) const;

  NodeId& rows_;
  const BindContext& context_;
  LogicalPlan& plan_;
  SourceSpan span_;
};

}  // namespace millrace
