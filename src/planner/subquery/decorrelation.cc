#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "functions/call.h"
#include "planner/aggregate/aggregate_binder.h"
#include "planner/binding/expression_binder.h"
#include "planner/binding/literals.h"
#include "planner/subquery/query_rewrites.h"
#include "planner/subquery/set_operation.h"
#include "planner/subquery/subquery_binder.h"

// The part of SubqueryBinder that makes one query of a correlated subquery, for all outer rows.
namespace millrace {
namespace {

using Kind = sql::Expr::Kind;

// No literal, so that nothing is concluded from its value.
Expression stand_in(const sql::Names& names, const Type& type) {
  const auto nulls = [](Call& call) {
    call.output().append_nulls(call.rows());
    return call.result();
  };
  return {.kind = Expression::Kind::kCall,
          .type = type,
          .function = std::make_shared<const BoundFunction>(
              BoundFunction{.name = absl::StrCat(kOuterTable, ".", outer_column_name(names)), .kernel = nulls})};
}

// The probe has shown that the name means something.
std::optional<Expression> reject_out_of_reach(const sql::Names& names) {
  throw_unsupported(absl::StrCat("'", outer_column_name(names), "' at this place of a correlated subquery"),
                    names[0].span);
}

// The columns that an expression names, outside its subqueries.
struct Uses {
  std::vector<const sql::Expr*> inner;
  std::set<uint32_t> outer;
};

Uses uses_of(const sql::Expr& syntax, const SubqueryProbe& probe) {
  Uses uses;
  walk_syntax(syntax, [&](const sql::Expr& part) {
    if (part.kind == Kind::kColumn && probe.references.contains(part.names[0].span.begin)) {
      uses.outer.insert(part.names[0].span.begin);
    } else if (part.kind == Kind::kColumn) {
      uses.inner.push_back(&part);
    }
    return true;
  });
  return uses;
}

// By the standard, such an aggregate would group the outer query.
void reject_outer_aggregates(const sql::Query& query, const SubqueryProbe& probe, const BindContext& context) {
  if (const auto* select = std::get_if<sql::Select>(&query.body)) {
    for (const sql::Expr* call : aggregate_calls(*select, context)) {
      if (const Uses uses = uses_of(*call, probe); uses.inner.empty() && !uses.outer.empty() && !has_subquery(*call)) {
        throw_unsupported("an aggregate in a subquery that reads only columns of the outer query", call->span);
      }
    }
  }
}

// A subquery's WHERE, split in two.
struct Conditions {
  sql::Exprs kept;
  std::vector<const sql::Expr*> moved;
  std::vector<const sql::Expr*> keys;      // The parts of the moved ones that the subquery has to compute.
  std::vector<const sql::Expr*> equal_to;  // What each of them equals, if all are sides of equalities.
  std::set<uint32_t> references;           // In the moved ones.

  bool keyed() const { return keys.size() == equal_to.size(); }
};

// Which side of an equality has only inner columns, if the other has only outer ones.
std::optional<size_t> inner_side(const sql::Expr& condition, const SubqueryProbe& probe) {
  if (condition.kind != Kind::kCall || (condition.text != "=" && condition.text != "IS NOT DISTINCT FROM")) {
    return std::nullopt;
  }
  for (const size_t side : {0, 1}) {
    const Uses own = uses_of(condition.arguments[side], probe);
    if (own.outer.empty() && !own.inner.empty() && uses_of(condition.arguments[1 - side], probe).inner.empty()) {
      return side;
    }
  }
  return std::nullopt;
}

Conditions split_where(const sql::Expr& where, const SubqueryProbe& probe) {
  Conditions conditions;
  for (const sql::Expr* condition : conjuncts_of(where)) {
    const Uses uses = uses_of(*condition, probe);
    if (uses.outer.empty() || has_subquery(*condition)) {
      conditions.kept.push_back(*condition);
      continue;
    }
    conditions.moved.push_back(condition);
    conditions.references.insert_range(uses.outer);
    if (const std::optional<size_t> side = inner_side(*condition, probe)) {
      conditions.keys.push_back(&condition->arguments[*side]);
      conditions.equal_to.push_back(&condition->arguments[1 - *side]);
    } else {
      conditions.keys.append_range(uses.inner);
    }
  }
  return conditions;
}

// Whether each of its rows comes of one row of FROM, whatever the others are.
bool is_row_by_row(const sql::Query& query, const BindContext& context) {
  const auto& select = std::get<sql::Select>(query.body);
  return !select.distinct && select.group_by.empty() && !is_total(select, context) && !has_windows(select) &&
         !is_limited(query);
}

// The probe has checked that it is one.
int64_t count_of_rows(const std::optional<sql::Expr>& syntax, int64_t otherwise) {
  int64_t count = 0;
  return syntax && absl::SimpleAtoi(syntax->text, &count) ? count : otherwise;
}

// `node` has the keys last.
Subquery with_keys_first(NodeId node, size_t key_columns, LogicalPlan& plan, SourceSpan span) {
  std::vector<Expression> columns = plan.columns_of(node);
  std::vector<std::string> names = names_of(plan[node].schema);
  std::ranges::rotate(columns, columns.end() - static_cast<ptrdiff_t>(key_columns));
  std::ranges::rotate(names, names.end() - static_cast<ptrdiff_t>(key_columns));
  return {.node = plan.project(node, std::move(columns), std::move(names), span), .key_columns = key_columns};
}

Expression key_of(const Subquery& subquery, size_t index, const LogicalPlan& plan) {
  return column_reference(Subquery::kFirstColumn + index, plan[subquery.node].schema[index].type);
}

}  // namespace

const QueryBinder::Environment& QueryBinder::Environment::subquery_start() const {
  const Environment* level = this;
  while (level->probes == nullptr && level->outer != nullptr) {
    level = level->outer;
  }
  return *level;
}

SubqueryBinder::SubqueryBinder(QueryBinder& binder, QueryRows& rows, const Environment& environment, bool see_tables)
    : binder_(binder),
      context_(binder.context_),
      rows_(rows),
      environment_(environment),
      see_tables_(see_tables),
      probes_(environment.subquery_start().probes != nullptr ? *environment.subquery_start().probes : own_probes_) {}

std::optional<Expression> SubqueryBinder::resolve(const sql::Names& names) const {
  return (see_tables_ ? rows_.scope.try_resolve(names) : rows_.scope.resolve_outer(names))
      .transform([&](Expression value) { return rows_.over_rows(std::move(value), names[0].span); });
}

SubqueryBinder::Environment SubqueryBinder::inside(OuterNames outer_names) {
  return {.database = environment_.database,
          .outer = &environment_,
          .depth = environment_.depth,
          .outer_names = std::move(outer_names),
          .probes = &probes_};
}

const SubqueryProbe& SubqueryBinder::probe(const sql::QueryPtr& query) {
  if (const auto known = probes_.by_query.find(query); known != probes_.by_query.end()) {
    return known->second;
  }
  SubqueryProbe found;
  const auto note = [&](const sql::Names& names) {
    return resolve(names).transform([&](const Expression& value) {
      found.references.emplace(names[0].span.begin, names);
      return stand_in(names, value.type);
    });
  };
  found.node = binder_.bind_query(*query, inside(note));
  reject_outer_aggregates(*query, found, context_);
  return probes_.by_query[query] = std::move(found);
}

Subquery SubqueryBinder::bind(const sql::QueryPtr& query, Need need) {
  Subquery subquery{.node = probe(query).node};
  if (!probe(query).references.empty()) {
    std::optional<Subquery> direct = move_conditions_out(query, need);
    subquery = direct ? *std::move(direct) : bind_with_outer_table(query, need);
  }
  const auto* select = std::get_if<sql::Select>(&query->body);
  subquery.single = count_of_rows(query->limit, INT64_MAX) <= 1 || (select != nullptr && is_one_row(*select, context_));
  return subquery;
}

std::optional<Subquery> SubqueryBinder::move_conditions_out(const sql::QueryPtr& query, Need need) {
  const auto* select = std::get_if<sql::Select>(&query->body);
  if (select == nullptr || !select->where || (need != Need::kGroups && is_total(*select, context_)) ||
      (is_limited(*query) && !can_limit_by_key(*query, context_))) {
    return std::nullopt;
  }
  Conditions conditions = split_where(*select->where, probe(query));
  const bool needs_keys = need != Need::kRows || !is_row_by_row(*query, context_);
  if (conditions.references.size() < probe(query).references.size() || (needs_keys && !conditions.keyed())) {
    return std::nullopt;
  }
  sql::Query rest = *query;
  std::get<sql::Select>(rest.body).where = all_of(std::move(conditions.kept));
  sql::Exprs keys;
  for (const sql::Expr* key : conditions.keys) {
    keys.push_back(*key);
  }
  Subquery subquery = with_keys_first(bind_by_keys(std::move(rest), keys), keys.size(), context_.plan, query->span);

  Scope scope([&](const sql::Names& names) { return resolve(names); });
  subquery.keyed = conditions.keyed();
  for (size_t i = 0; i < keys.size(); ++i) {
    const Expression key = key_of(subquery, i, context_.plan);
    subquery.keyed =
        subquery.keyed && compares_exactly(key.type, bind_expression(*conditions.equal_to[i], scope, context_).type);
    scope.define(*conditions.keys[i], key);
  }
  for (const sql::Expr* condition : conditions.moved) {
    subquery.links.push_back(bind_condition(*condition, scope, context_));
  }
  return needs_keys && !subquery.keyed ? std::nullopt : std::optional(std::move(subquery));
}

// Gives the query's columns, and then the keys.
NodeId SubqueryBinder::bind_by_keys(sql::Query query, const sql::Exprs& keys) {
  LogicalPlan& plan = context_.plan;
  const bool is_numbered = is_limited(query) && !keys.empty();
  const int64_t offset = count_of_rows(query.offset, 0);
  const int64_t last = offset + std::min(count_of_rows(query.limit, INT64_MAX), INT64_MAX - offset);
  add_keys(query, keys, context_);
  NodeId node = binder_.bind_query(query, inside(reject_out_of_reach));
  if (!is_numbered) {
    return node;
  }
  std::vector<Expression> columns = plan.columns_of(node);
  const SubqueryJoins calls = joins(query.span);
  Expression within = calls.call("<=", {columns.back(), bigint_literal(last)});
  if (offset > 0) {
    within = calls.call("AND", {std::move(within), calls.call(">", {columns.back(), bigint_literal(offset)})});
  }
  node = plan.filter(node, std::move(within), query.span);
  columns.pop_back();
  return plan.project(node, std::move(columns), names_of(plan[node].schema), query.span);
}

Subquery SubqueryBinder::bind_with_outer_table(const sql::QueryPtr& query, Need need) {
  LogicalPlan& plan = context_.plan;
  std::vector<Expression> values;
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const auto& [place, reference] : probe(query).references) {
    if (std::string name = outer_column_name(reference); seen.insert(name).second) {
      names.push_back(std::move(name));
      values.push_back(resolve(reference).value());
    }
  }
  const NodeId table = add_distinct(plan.project(rows_.node, values, names, query->span), context_, query->span);
  Environment environment = inside(reject_out_of_reach);
  environment.with[kOuterTable] = table;
  QueryRows rows(table, environment.new_scope(), context_);
  rows.scope.add_table({kOuterTable}, plan[table].schema);

  const NodeId node = SubqueryBinder(binder_, rows, environment).bind_for_each(query, need);
  Subquery subquery = with_keys_first(node, values.size(), plan, query->span);
  for (size_t i = 0; i < values.size(); ++i) {
    subquery.links.push_back(joins(query->span).call("IS NOT DISTINCT FROM", {values[i], key_of(subquery, i, plan)}));
  }
  return subquery;
}

// Requires that the rows are those of kOuterTable. Gives the query's columns for each, and then that row's.
NodeId SubqueryBinder::bind_for_each(const sql::QueryPtr& query, Need need) {
  sql::Query rest = *query;
  if (is_limited(rest) && !can_limit_by_key(rest, context_)) {
    const Schema& columns = context_.plan[probe(query).node].schema;
    return bind_select_for_each(with_limit_outside(std::move(rest), columns, context_), need);
  }
  Environment environment = inside(reject_out_of_reach);
  for (const sql::NamedQuery& item : std::exchange(rest.with, {})) {
    const NodeId node = binder_.rename_columns(binder_.bind_query(*item.query, environment), item.columns);
    environment.with[item.name.text] = node;
  }
  QueryRows rows = rows_;
  SubqueryBinder within(binder_, rows, environment);
  if (std::holds_alternative<sql::Select>(rest.body)) {
    return within.bind_select_for_each(std::move(rest), need);
  }
  const auto* values = std::get_if<sql::Values>(&rest.body);
  const sql::SetOperation operation = values != nullptr ? as_union(*values) : std::get<sql::SetOperation>(rest.body);
  std::vector<NodeId> operands;
  for (const sql::QueryPtr& operand : operation.operands) {
    operands.push_back(within.bind_for_each(operand, Need::kRows));
  }
  return apply_set_operators(operation, operands, context_);
}

NodeId SubqueryBinder::bind_select_for_each(sql::Query query, Need need) {
  LogicalPlan& plan = context_.plan;
  const SourceSpan span = query.span;
  const NodeId table = rows_.node;
  auto& select = std::get<sql::Select>(query.body);
  if (std::optional<Row> row = need != Need::kGroups ? compute_row(query) : std::nullopt) {
    std::vector<std::string> names(row->values.size(), "value");
    names.append_range(names_of(plan[table].schema));
    row->values.append_range(plan.columns_of(table));
    const NodeId kept = row->condition ? plan.filter(rows_.node, *row->condition, span) : rows_.node;
    return plan.project(kept, std::move(row->values), std::move(names), span);
  }
  if (need != Need::kGroups && is_total(select, context_)) {
    throw_unsupported("OVER or QUALIFY after an aggregate without GROUP BY, in a correlated subquery", span);
  }
  const sql::Select from_alone{.items = {{.value = {.kind = Kind::kNumber, .span = span, .text = "1"}}},
                               .from = select.from};
  add_outer_table(select, !probe(share({.span = span, .body = from_alone})).references.empty(), span);
  sql::Exprs keys;
  for (const Field& column : plan[table].schema) {
    keys.push_back({.kind = Kind::kColumn, .span = span, .names = {{kOuterTable, span}, {column.name, span}}});
  }
  return bind_by_keys(std::move(query), keys);
}

}  // namespace millrace
