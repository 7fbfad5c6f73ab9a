#include <algorithm>
#include <array>
#include <utility>

#include "planner/binding/expression_binder.h"
#include "planner/conditions.h"
#include "planner/expression_walk.h"
#include "planner/subquery/subquery_binder.h"

// The part of QueryBinder that binds the subqueries of a join: a LATERAL one, and those in ON.
namespace millrace {
namespace {

// Which sides of a join a subquery, or a test of one, reads. `both` has the names of the two.
std::array<bool, 2> sides_read(const sql::Expr& syntax, SubqueryBinder& binder, const Scope& both, size_t left_width) {
  std::array<bool, 2> read = {};
  const auto note = [&](const sql::Names& names) {
    if (const std::optional<Expression> value = both.try_resolve(names)) {
      for_each_column(*value, [&](const Expression& term) { read[term.column < left_width ? 0 : 1] = true; });
    }
  };
  walk_syntax(syntax, [&](const sql::Expr& part) {
    if (part.kind == sql::Expr::Kind::kColumn) {
      note(part.names);
    } else if (part.kind == sql::Expr::Kind::kSubquery) {
      for (const auto& [place, names] : binder.probe(part.query).references) {
        note(names);
      }
    }
    return true;
  });
  return read;
}

std::vector<std::string> name_of(const sql::TableRef& item) {
  return item.alias ? std::vector{item.alias->text} : std::vector<std::string>();
}

}  // namespace

// Once a subquery has been given kOuterTable, that is a table before any in its FROM.
bool QueryBinder::is_lateral(const sql::TableRef& item, const Input& left) {
  return item.kind == sql::TableRef::Kind::kSubquery && !item.match && !item.as_of &&
         (item.lateral || left.scope.has_outer_table());
}

bool QueryBinder::compute_lateral_row(const sql::Join& join, Input& input, const Environment& environment) {
  const sql::TableRef& item = join.right;
  if ((join.kind != sql::Join::Kind::kComma && join.kind != sql::Join::Kind::kCross) || join.condition ||
      join.natural || !join.using_columns.empty()) {
    return false;
  }
  LogicalPlan& plan = context_.plan;
  QueryRows rows(input.node, input.scope, context_);
  SubqueryBinder binder(*this, rows, environment, item.lateral);
  const SubqueryProbe& probe = binder.probe(item.query);
  const std::optional<SubqueryBinder::Row> row = binder.compute_row(*item.query);
  if (!row) {
    return false;
  }
  Schema own = plan[rename_columns(probe.node, item.column_aliases)].schema;
  std::vector<Expression> columns = plan.columns_of(input.node);
  std::vector<std::string> names = names_of(plan[input.node].schema);
  for (size_t i = 0; i < own.size(); ++i) {
    own[i].type = columns.emplace_back(row->values[i]).type;
    names.push_back(own[i].name);
  }
  const NodeId kept = row->condition ? plan.filter(rows.node, *row->condition, item.span) : rows.node;
  input.node = plan.project(kept, std::move(columns), std::move(names), item.span);
  input.scope.require_new_table(name_of(item), item.span);
  input.scope.add_table(name_of(item), own);
  return true;
}

QueryBinder::Input QueryBinder::bind_lateral(const sql::Join& join, const Input& left, std::vector<Expression>& links,
                                             const Environment& environment) {
  const sql::TableRef& item = join.right;
  LogicalPlan& plan = context_.plan;
  QueryRows rows(left.node, left.scope, context_);
  SubqueryBinder binder(*this, rows, environment, item.lateral);
  const Subquery subquery = binder.bind(item.query, SubqueryBinder::Need::kRows);
  if (!subquery.links.empty() && (join.kind == sql::Join::Kind::kRight || join.kind == sql::Join::Kind::kFull)) {
    throw_invalid("a LATERAL subquery that uses the tables before it cannot follow RIGHT JOIN or FULL JOIN", join.span);
  }
  // Its keys go last, where they have no names.
  Schema own = plan[rename_columns(binder.probe(item.query).node, item.column_aliases)].schema;
  std::vector<Expression> columns = plan.columns_of(subquery.node);
  std::ranges::rotate(columns, columns.begin() + static_cast<ptrdiff_t>(subquery.key_columns));
  std::vector<std::string> names = names_of(own);
  for (size_t key = 0; key < subquery.key_columns; ++key) {
    names.push_back(plan[subquery.node].schema[key].name);
  }
  for (size_t i = 0; i < own.size(); ++i) {
    own[i].type = columns[i].type;
  }
  const size_t first_key = plan[left.node].schema.size() + own.size();
  for (const Expression& link : subquery.links) {
    links.push_back(place_subquery(link, first_key));
  }
  Input right{.node = plan.project(subquery.node, std::move(columns), std::move(names), item.span),
              .scope = environment.new_scope()};
  right.scope.add_table(name_of(item), own);
  return right;
}

// Each subquery is computed beside the rows of the side that it reads.
void QueryBinder::bind_outer_join_condition(const sql::Expr& condition, const Scope& left, const Scope& right,
                                            const Scope& both, JoinRequest& request, const Environment& environment) {
  const size_t left_width = context_.plan[request.left].schema.size();
  std::array<QueryRows, 2> sides = {QueryRows(request.left, left, context_), QueryRows(request.right, right, context_)};
  QueryRows pairs(request.left, both, context_);
  SubqueryBinder prober(*this, pairs, environment);
  Scope scope = both;
  walk_syntax(condition, [&](const sql::Expr& part) {
    if (!is_subquery_or_test(part)) {
      return true;
    }
    const auto [reads_left, reads_right] = sides_read(part, prober, both, left_width);
    if (reads_left && reads_right) {
      throw_unsupported("a subquery that uses both sides of an outer join, in its ON", part.span);
    }
    QueryRows& rows = sides[reads_left ? 0 : 1];
    bind_subqueries(part, rows, environment);
    Expression value = rows.bind(part);
    const size_t first = reads_left ? Subquery::kFirstColumn : left_width;
    for_each_column(value, [&](Expression& term) { term.column += first; });
    scope.define(part, std::move(value));
    return false;
  });
  request.left = sides[0].node;
  request.right = sides[1].node;
  request.conditions.append_range(split_conjuncts(bind_condition(condition, scope, context_)));
  const size_t added = context_.plan[request.left].schema.size() - left_width;
  for (Expression& each : request.conditions) {
    for_each_column(each, [&](Expression& term) {
      term.column += term.column >= left_width && term.column < Subquery::kFirstColumn ? added : 0;
    });
    each = place_subquery(std::move(each), 0);
  }
}

}  // namespace millrace
