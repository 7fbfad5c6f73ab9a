#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "planner/binding/bind_context.h"
#include "planner/binding/query_rows.h"
#include "planner/binding/scope.h"
#include "sql/syntax.h"

namespace millrace {

struct JoinRequest;
struct SubqueryProbes;

// Turns queries into nodes of the logical plan. One serves a whole script, so that its statements share their scans.
class QueryBinder {
 public:
  explicit QueryBinder(const BindContext& context) : context_(context) {}

  NodeId bind(const sql::Query& query);
  // Checks a view that is about to be created.
  ViewDefinition define_view(sql::NamedQuery query);
  // To be called when a setting changes, since tables and views are bound under the settings.
  void forget_bound_objects();
  // To be called when the logical plan has been emptied.
  void forget_nodes();

 private:
  friend class SubqueryBinder;

  // What the names of tables mean at some place in a query.
  struct Environment {
    DatabaseName database;
    const Environment* outer = nullptr;
    std::map<std::string, NodeId> with;
    int depth = 0;  // Of queries and views.
    // Both are set where a subquery starts, and hold for the levels within it.
    OuterNames outer_names;
    SubqueryProbes* probes = nullptr;

    // The nearest level at which they are set, or else the outermost.
    const Environment& subquery_start() const;
    // Without tables yet.
    Scope new_scope() const { return Scope(subquery_start().outer_names); }
  };

  // The rows of FROM, and the names of their columns.
  struct Input {
    NodeId node = 0;
    Scope scope;
  };

  struct BoundView {
    NodeId node = 0;
    int height = 0;  // How much depth it takes.
  };

  NodeId bind_query(const sql::Query& query, const Environment& outer);
  NodeId bind_select(const sql::Query& query, const Environment& environment);
  NodeId bind_body(const sql::Values& values, const Environment& environment, SourceSpan span);
  NodeId bind_body(const sql::SetOperation& operation, const Environment& environment, SourceSpan span);

  // Filters the rows by WHERE, HAVING or QUALIFY.
  void apply_condition(const sql::Expr& condition, QueryRows& rows, const Environment& environment);
  // Computes and defines the subqueries in an expression.
  void bind_subqueries(const sql::Expr& syntax, QueryRows& rows, const Environment& environment);
  // The same for those in the arguments of its aggregates, which are needed before the rows are grouped.
  void bind_aggregated_subqueries(const sql::Expr& syntax, QueryRows& rows, const Environment& environment);
  // The same for those in GROUP BY. Where `later` has one of them again, it stands for the same value.
  void bind_grouped_subqueries(const sql::Select& select, std::span<const sql::Expr* const> later, QueryRows& rows,
                               const Environment& environment);

  NodeId rename_columns(NodeId node, const sql::Names& names);

  // `table` is the query's FROM, or a part of it in parentheses.
  Input bind_from(const sql::TableRef& table, const sql::Select& select, const Environment& environment);
  // An item without its joins.
  Input bind_item(const sql::TableRef& table, const sql::Select& select, const Environment& environment);
  // Joins `input`, which is `table` with the joins before this one, with the join's right side.
  void bind_join(const sql::TableRef& table, const sql::Join& join, const sql::Select& select, Input& input,
                 const Environment& environment);
  // Whether an item is a subquery that may use columns of `left`.
  static bool is_lateral(const sql::TableRef& item, const Input& left);
  // If such a subquery gives one row by its form, and the join has no condition, adds it to `input` and returns true.
  bool compute_lateral_row(const sql::Join& join, Input& input, const Environment& environment);
  // The node may have more columns than the scope. `links` are to be conditions of the join.
  Input bind_lateral(const sql::Join& join, const Input& left, std::vector<Expression>& links,
                     const Environment& environment);
  // Adds an ON with subqueries to the request's conditions. Its sides may get more columns.
  void bind_outer_join_condition(const sql::Expr& condition, const Scope& left, const Scope& right, const Scope& both,
                                 JoinRequest& request, const Environment& environment);
  // Joins `input` with a table function, by `join` unless the function stands first in FROM.
  void join_table_function(const sql::TableRef& item, const sql::Join* join, Input& input);
  NodeId bind_named_table(const sql::TableRef& table, const Environment& environment,
                          std::vector<std::string>& full_name);
  NodeId bind_table(const ObjectPtr& table, const sql::Hints& hints);
  NodeId bind_view(const ObjectPtr& view, const sql::TableRef& use, int depth);
  NodeId bind_view_query(const ViewDefinition& view, int depth);
  void reach_depth(int depth, SourceSpan span);

  const BindContext& context_;
  // By table, then by the time zone and the keys and values of its hints.
  std::map<std::pair<ObjectPtr, std::vector<std::string>>, NodeId> scans_;
  std::map<NodeId, NodeId> tables_;  // The declared columns over each scan.
  std::map<ObjectPtr, BoundView> views_;
  uint64_t catalog_version_ = 0;  // For which `views_` holds.
  int deepest_ = 0;
};

}  // namespace millrace
