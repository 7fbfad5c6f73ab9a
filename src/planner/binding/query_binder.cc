#include "planner/binding/query_binder.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "planner/aggregate/aggregate_binder.h"
#include "planner/binding/lookup_binder.h"
#include "planner/over/order_binder.h"
#include "planner/over/over_binder.h"

// SELECT. from_binder.cc has the items of FROM, and subquery/ has subqueries, VALUES and set operations.
namespace millrace {
namespace {

std::string column_name(const sql::SelectItem& item, size_t position) {
  if (item.alias) {
    return item.alias->text;
  }
  return item.value.kind == sql::Expr::Kind::kColumn ? item.value.names.back().text : absl::StrCat("EXPR$", position);
}

// The expressions of the clauses after GROUP BY.
std::vector<const sql::Expr*> later_expressions(const sql::Select& select, const sql::Query& query) {
  std::vector<const sql::Expr*> later;
  for (const sql::SelectItem& item : select.items) {
    later.push_back(&item.value);
  }
  for (const std::optional<sql::Expr>* condition : {&select.having, &select.qualify}) {
    if (*condition) {
      later.push_back(&**condition);
    }
  }
  const auto add_keys = [&](const std::vector<sql::SortKey>& keys) {
    for (const sql::SortKey& key : keys) {
      later.push_back(&key.value);
    }
  };
  for (const sql::NamedWindow& named : select.windows) {
    for (const sql::Expr& key : named.window.partition_by) {
      later.push_back(&key);
    }
    add_keys(named.window.order_by);
  }
  add_keys(query.order_by);
  return later;
}

using TakenNames = std::map<std::string, size_t>;  // With the next number to try after each.

// As in Flink, a column of * whose name is taken gets a number: id, id0, id1.
std::string take_free_name(const std::string& name, TakenNames& taken) {
  std::string free = name;
  while (!taken.try_emplace(free).second) {
    free = absl::StrCat(name, taken[name]++);
  }
  return free;
}

SelectList bind_select_list(const sql::Select& select, const QueryRows& rows) {
  SelectList list;
  TakenNames taken;
  for (const sql::SelectItem& item : select.items) {
    if (item.value.kind != sql::Expr::Kind::kStar) {
      taken.try_emplace(list.names.emplace_back(column_name(item, list.columns.size())));
      list.columns.push_back(rows.bind(item.value));
      continue;
    }
    for (NamedExpression& column : rows.scope.expand_star(item.value.names, item.value.span)) {
      rows.context().plan.charge(1, item.value.span);
      list.names.push_back(take_free_name(column.name, taken));
      list.columns.push_back(rows.over_rows(std::move(column.value), item.value.span));
    }
  }
  return list;
}

// The steps from the select list on. `depth` is 1 for a statement's own query.
NodeId finish_query(const sql::Query& query, SelectList list, bool distinct, QueryRows& rows, int depth) {
  const BindContext& context = rows.context();
  const size_t width = list.columns.size();
  std::vector<SortExpression> keys = bind_sort_keys(query.order_by, rows, list);
  if (distinct && list.columns.size() > width) {
    throw_invalid(
        absl::StrCat("after SELECT DISTINCT, ORDER BY can use only what is selected, and not ", list.names[width]),
        query.order_by[0].value.span);
  }
  NodeId node = context.plan.project(rows.node, std::move(list.columns), std::move(list.names), query.span);
  node = distinct ? add_distinct(node, context, query.span) : node;
  return first_columns(context.plan, order_and_limit(node, std::move(keys), query, depth == 1, context), width,
                       query.span);
}

}  // namespace

NodeId QueryBinder::bind(const sql::Query& query) {
  return bind_query(query, {.database = context_.catalog.current_database()});
}

ViewDefinition QueryBinder::define_view(sql::NamedQuery query) {
  ViewDefinition view{.query = std::move(query), .database = context_.catalog.current_database()};
  check_declaration([&] {
    const NodeId node = bind_query(*view.query.query, {.database = view.database, .depth = 1});
    view.selected = names_of(context_.plan[node].schema);
    std::set<std::string> names;
    for (const Field& column : context_.plan[rename_columns(node, view.query.columns)].schema) {
      if (!names.insert(column.name).second) {
        throw_invalid(absl::StrCat("the view has two columns named '", column.name, "'; rename one with AS"),
                      view.query.name.span);
      }
    }
  });
  return view;
}

NodeId QueryBinder::bind_query(const sql::Query& query, const Environment& outer) {
  Environment environment{.database = outer.database, .outer = &outer, .depth = outer.depth + 1};
  reach_depth(environment.depth, query.span);
  for (const sql::NamedQuery& item : query.with) {
    const NodeId node = rename_columns(bind_query(*item.query, environment), item.columns);
    environment.with[item.name.text] = node;
  }
  const auto* values = std::get_if<sql::Values>(&query.body);
  const auto* operation = std::get_if<sql::SetOperation>(&query.body);
  if (values == nullptr && operation == nullptr) {
    return bind_select(query, environment);
  }
  // Parentheses around a statement's query leave it the outermost, so that its ORDER BY counts.
  if (outer.depth == 0 && operation != nullptr && operation->operators.empty() && query.order_by.empty() &&
      (context_.settings.batch_mode() || (!query.limit && !query.offset))) {
    environment.depth = 0;
  }
  const NodeId node =
      values != nullptr ? bind_body(*values, environment, query.span) : bind_body(*operation, environment, query.span);
  if (query.order_by.empty()) {
    return order_and_limit(node, {}, query, false, context_);
  }
  const Schema& schema = context_.plan[node].schema;
  QueryRows rows(node, environment.new_scope(), context_);
  rows.scope.add_table({}, schema);
  return finish_query(query, {.columns = context_.plan.columns_of(node), .names = names_of(schema)}, false, rows,
                      environment.depth);
}

NodeId QueryBinder::rename_columns(NodeId node, const sql::Names& names) {
  if (names.empty()) {
    return node;
  }
  const size_t width = context_.plan[node].schema.size();
  if (names.size() != width) {
    throw_invalid(absl::StrCat("this list has ", names.size(), " names for ", width, " columns"), names[0].span);
  }
  std::vector<std::string> renamed;
  for (const sql::Name& name : names) {
    renamed.push_back(name.text);
  }
  return context_.plan.project(node, context_.plan.columns_of(node), std::move(renamed), names[0].span);
}

NodeId QueryBinder::bind_select(const sql::Query& query, const Environment& environment) {
  const auto& select = std::get<sql::Select>(query.body);
  const SourceSpan span = query.span;
  LogicalPlan& plan = context_.plan;
  check_lookup_hints(select.hints);
  // Without FROM there is one row, which has no columns.
  Input input = select.from ? bind_from(*select.from, select, environment)
                            : Input{.node = plan.add({.operation = ValuesNode{.rows = {{}}}}, span),
                                    .scope = environment.new_scope()};
  QueryRows rows(input.node, std::move(input.scope), context_);
  if (select.where) {
    apply_condition(*select.where, rows, environment);
  }
  const std::vector<const sql::Expr*> later = later_expressions(select, query);
  for (const sql::Expr* syntax : later) {
    bind_aggregated_subqueries(*syntax, rows, environment);
  }
  bind_grouped_subqueries(select, later, rows, environment);
  bind_grouping(select, later, rows, span);
  if (select.having) {
    apply_condition(*select.having, rows, environment);
  }
  for (const sql::SelectItem& item : select.items) {
    bind_subqueries(item.value, rows, environment);
  }
  for (const sql::SortKey& key : query.order_by) {
    bind_subqueries(key.value, rows, environment);
  }
  bind_over_calls(select, later, rows);
  SelectList list = bind_select_list(select, rows);
  if (select.qualify) {
    define_selected_names(*select.qualify, list, rows);
    apply_condition(*select.qualify, rows, environment);
  }
  return finish_query(query, std::move(list), select.distinct, rows, environment.depth);
}

}  // namespace millrace
