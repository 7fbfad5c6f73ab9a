#pragma once

#include <map>
#include <optional>
#include <vector>

#include "planner/binding/query_binder.h"
#include "planner/subquery/subquery_joins.h"

namespace millrace {

// Whether it is a subquery, or EXISTS, IN, SOME or ALL of one.
bool is_subquery_or_test(const sql::Expr& syntax);

// What is learned by binding a subquery with a stand-in for each outer column.
struct SubqueryProbe {
  NodeId node = 0;                            // If there are references, only its schema is of use.
  std::map<uint32_t, sql::Names> references;  // To outer columns, at any depth, by their places in the text.
};

// A subquery is bound again with each one around it, but probed only once.
struct SubqueryProbes {
  std::map<sql::QueryPtr, SubqueryProbe> by_query;
  std::map<uint32_t, sql::QueryPtr> aggregates;  // For each total, by its place in the text: a query of only those.
};

// Turns the subqueries of one query into joins with its rows.
//
// A correlated subquery is rewritten into one that is not, and that selects keys by which the outer rows find theirs:
// 1. If only conditions in its WHERE use outer columns, they move out of it, and become those of the join.
// 2. Otherwise it reads one more table, which has each combination of the outer values once. Those are its keys.
class SubqueryBinder {
 public:
  using Environment = QueryBinder::Environment;

  // A subquery in FROM without LATERAL does not `see_tables` of the rows, but only the queries around them.
  SubqueryBinder(QueryBinder& binder, QueryRows& rows, const Environment& environment, bool see_tables = true);

  // subquery_binder.cc
  void filter(const sql::Expr& condition);
  void define_subqueries(const sql::Expr& syntax);

  // decorrelation.cc
  const SubqueryProbe& probe(const sql::QueryPtr& query);
  enum class Need : uint8_t {
    kRows,
    kKeys,    // A keyed result.
    kGroups,  // Likewise, and a total over no rows is left out.
  };
  Subquery bind(const sql::QueryPtr& query, Need need);

  struct Row {
    std::vector<Expression> values;
    std::optional<Expression> condition;  // Unless it is TRUE, there is no row.
  };
  // If the query gives one row by its form, computes it beside each outer row.
  std::optional<Row> compute_row(const sql::Query& query);

 private:
  // subquery_binder.cc
  bool filter_by_join(const sql::Expr& condition);
  std::vector<Expression> bind_subjects(const sql::Expr& test);
  Expression bind_test(const sql::Expr& test);
  Expression bind_scalar(const sql::Expr& subquery);
  void define_aggregates(const sql::Query& query);

  // decorrelation.cc
  std::optional<Expression> resolve(const sql::Names& names) const;
  Environment inside(OuterNames outer_names);
  std::optional<Subquery> move_conditions_out(const sql::QueryPtr& query, Need need);
  Subquery bind_with_outer_table(const sql::QueryPtr& query, Need need);
  NodeId bind_for_each(const sql::QueryPtr& query, Need need);
  NodeId bind_select_for_each(sql::Query query, Need need);
  NodeId bind_by_keys(sql::Query query, const sql::Exprs& keys);

  SubqueryJoins joins(SourceSpan span) const { return {rows_.node, context_, span}; }

  QueryBinder& binder_;
  const BindContext& context_;
  QueryRows& rows_;
  const Environment& environment_;
  bool see_tables_;
  SubqueryProbes own_probes_;  // If no subquery is around this query.
  SubqueryProbes& probes_;
};

}  // namespace millrace
