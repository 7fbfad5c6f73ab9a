#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "planner/binding/expression_binder.h"
#include "planner/binding/query_binder.h"
#include "planner/binding/table_function_binder.h"
#include "planner/catalog/table_columns.h"
#include "planner/conditions.h"
#include "planner/join/join_as_of.h"
#include "planner/join/join_hints.h"
#include "planner/join/join_syntax.h"
#include "planner/match/match_binder.h"
#include "planner/subquery/query_rewrites.h"
#include "planner/window/window_table_binder.h"

// The part of QueryBinder that binds the items of FROM.
namespace millrace {
namespace {

using Kind = sql::TableRef::Kind;

void reject_hints(const sql::TableRef& table) {
  if (!table.hints.empty()) {
    throw_invalid("a hint after a name needs a table, not a view or a query of WITH", table.hints[0].name.span);
  }
}

// `name` is the item's own, which its alias replaces.
void add_to_scope(const sql::TableRef& table, std::vector<std::string> name, const Schema& columns, Scope& scope) {
  if (table.alias) {
    name = {table.alias->text};
  }
  scope.require_new_table(name, table.span);
  scope.add_table(std::move(name), columns);
}

// A join's node without the columns that its sides had only for the sake of subqueries.
NodeId without_extra_columns(NodeId joined, size_t left_end, size_t right_begin, size_t right_width, LogicalPlan& plan,
                             SourceSpan span) {
  if (plan[joined].schema.size() == left_end + right_width) {
    return joined;
  }
  std::vector<Expression> columns;
  std::vector<std::string> names;
  for (size_t i = 0; i < left_end + right_width; ++i) {
    const size_t column = i < left_end ? i : i - left_end + right_begin;
    columns.push_back(column_reference(column, plan[joined].schema[column].type));
    names.push_back(plan[joined].schema[column].name);
  }
  return plan.project(joined, std::move(columns), std::move(names), span);
}

NodeId select_all(NodeId node, const Scope& scope, LogicalPlan& plan, SourceSpan span) {
  std::vector<Expression> columns;
  std::vector<std::string> names;
  for (NamedExpression& column : scope.expand_star({}, span)) {
    columns.push_back(std::move(column.value));
    names.push_back(std::move(column.name));
  }
  return plan.project(node, std::move(columns), std::move(names), span);
}

}  // namespace

QueryBinder::Input QueryBinder::bind_from(const sql::TableRef& table, const sql::Select& select,
                                          const Environment& environment) {
  if (table.as_of) {
    throw_unsupported("FOR SYSTEM_TIME AS OF outside the right side of a join", table.span);
  }
  if (&table == &*select.from) {
    check_join_hints(select);
  }
  Input input{.scope = environment.new_scope()};
  if (is_table_function(table, context_)) {
    input.node = context_.plan.add({.operation = ValuesNode{.rows = {{}}}}, table.span);
    join_table_function(table, nullptr, input);
  } else {
    input = bind_item(table, select, environment);
  }
  for (const sql::Join& join : table.joins) {
    if (is_table_function(join.right, context_)) {
      join_table_function(join.right, &join, input);
    } else if (!is_lateral(join.right, input) || !compute_lateral_row(join, input, environment)) {
      bind_join(table, join, select, input, environment);
    }
  }
  return input;
}

void QueryBinder::bind_join(const sql::TableRef& table, const sql::Join& join, const sql::Select& select, Input& input,
                            const Environment& environment) {
  std::vector<Expression> links;
  Input right = is_lateral(join.right, input) ? bind_lateral(join, input, links, environment)
                                              : bind_item(join.right, select, environment);
  const size_t left_width = context_.plan[input.node].schema.size();
  JoinRequest request{.kind = check_join_kind(join), .left = input.node, .right = right.node, .span = join.span};
  const SharedColumns shared(join, input.scope, right.scope, left_width, context_);
  Scope both = input.scope;
  both.append(right.scope, join.right.span);
  const bool has_subqueries = join.condition && has_subquery(*join.condition);
  const bool filters_later = has_subqueries && request.kind == JoinKind::kInner;
  request.conditions = std::move(links);
  if (has_subqueries && !filters_later && !join.right.as_of) {
    bind_outer_join_condition(*join.condition, input.scope, right.scope, both, request, environment);
  } else {
    request.conditions.append_range(join.condition && !filters_later
                                        ? split_conjuncts(bind_condition(*join.condition, both, context_))
                                        : shared.equalities());
  }
  if (keeps_unmatched(request.kind, kRightSide)) {
    input.scope.make_nullable();
  }
  if (keeps_unmatched(request.kind, kLeftSide)) {
    right.scope.make_nullable();
  }
  shared.join_scopes(input.scope, right.scope);
  if (join.right.as_of) {
    const bool is_last = &table == &*select.from && &join == &table.joins.back();
    input.node =
        bind_join_as_of(join, std::move(request), both, is_last && select.where ? &*select.where : nullptr, context_);
  } else {
    request.ttl_millis = {&join == table.joins.data() ? hinted_ttl(select.hints, table) : std::nullopt,
                          hinted_ttl(select.hints, join.right)};
    const size_t right_begin = context_.plan[request.left].schema.size();
    input.node = without_extra_columns(add_join(std::move(request), context_), left_width, right_begin,
                                       right.scope.width(), context_.plan, join.span);
  }
  if (filters_later) {
    QueryRows rows(input.node, input.scope, context_);
    apply_condition(*join.condition, rows, environment);
    input.node = context_.plan.project(rows.node, context_.plan.columns_of(input.node),
                                       names_of(context_.plan[input.node].schema), join.span);
  }
}

QueryBinder::Input QueryBinder::bind_item(const sql::TableRef& table, const sql::Select& select,
                                          const Environment& environment) {
  std::vector<std::string> name;
  Input input{.scope = environment.new_scope()};
  NodeId& node = input.node;
  if (table.kind == Kind::kParenthesized) {
    Input nested = bind_from(*table.nested, select, environment);
    if (!table.alias && !table.match) {
      return nested;
    }
    node = select_all(nested.node, nested.scope, context_.plan, table.span);
  } else if (const sql::Query* windowed = windowed_query(table)) {
    node = bind_window_table(table, bind_query(*windowed, environment), context_);
  } else {
    node = table.query ? bind_query(*table.query, environment) : bind_named_table(table, environment, name);
  }
  if (table.match) {
    node = bind_match_recognize(*table.match, node, name, context_);
  }
  node = rename_columns(node, table.column_aliases);
  context_.plan.charge(context_.plan[node].schema.size(), table.span);
  add_to_scope(table, std::move(name), context_.plan[node].schema, input.scope);
  return input;
}

void QueryBinder::join_table_function(const sql::TableRef& item, const sql::Join* join, Input& input) {
  const bool left_outer = join != nullptr && check_table_function_join(*join);
  const BoundTableFunction bound = bind_table_function(item, input.node, left_outer, input.scope, context_);
  add_to_scope(item, {}, bound.columns, input.scope);
  input.node = bound.node;
  if (join == nullptr || !join->condition) {
    return;
  }
  Expression condition = bind_condition(*join->condition, input.scope, context_);
  input.node = left_outer ? left_join_on(input.node, std::move(condition), item, context_)
                          : context_.plan.filter(input.node, std::move(condition), join->span);
}

NodeId QueryBinder::bind_named_table(const sql::TableRef& table, const Environment& environment,
                                     std::vector<std::string>& full_name) {
  const sql::Names& parts = table.path.parts;
  for (const Environment* level = &environment; level != nullptr && parts.size() == 1; level = level->outer) {
    if (const auto item = level->with.find(parts[0].text); item != level->with.end()) {
      reject_hints(table);
      full_name = {item->first};
      return item->second;
    }
  }
  const ObjectPtr object = context_.catalog.find(table.path, environment.database);
  full_name = {object->name.database.catalog, object->name.database.name, object->name.name};
  return object->is_view() ? bind_view(object, table, environment.depth) : bind_table(object, table.hints);
}

NodeId QueryBinder::bind_table(const ObjectPtr& table, const sql::Hints& hints) {
  std::vector<std::string> variant = {context_.settings.functions().zone.name()};
  for (const sql::Hint& hint : hints) {
    variant.push_back(hint.name.text);
    for (const RawOption& option : hint.options) {
      variant.insert(variant.end(), {option.key, option.value});
    }
  }
  const auto& definition = std::get<TableDefinition>(table->definition);
  auto scan = scans_.find({table, variant});
  if (scan == scans_.end()) {
    const NodeId node = bind_scan(definition, make_table_spec(*table, hints, context_), context_);
    scan = scans_.emplace(std::pair(table, std::move(variant)), node).first;
  }
  if (!tables_.contains(scan->second)) {
    tables_.emplace(scan->second, bind_declared_columns(definition, scan->second, context_));
  }
  return tables_.at(scan->second);
}

NodeId QueryBinder::bind_view(const ObjectPtr& view, const sql::TableRef& use, int depth) {
  reject_hints(use);
  if (std::exchange(catalog_version_, context_.catalog.version()) != context_.catalog.version()) {
    views_.clear();
  }
  if (!views_.contains(view)) {
    const int deepest_before = std::exchange(deepest_, depth);
    const NodeId node = bind_view_query(std::get<ViewDefinition>(view->definition), depth);
    views_[view] = {.node = node, .height = deepest_ - depth};
    deepest_ = deepest_before;
  }
  reach_depth(depth + views_[view].height, use.span);
  return views_[view].node;
}

NodeId QueryBinder::bind_view_query(const ViewDefinition& view, int depth) {
  NodeId node = bind_query(*view.query.query, {.database = view.database, .depth = depth});
  if (!view.selected.empty() && names_of(context_.plan[node].schema) != view.selected) {
    Scope scope;
    scope.add_table({}, context_.plan[node].schema);
    std::vector<Expression> columns;
    for (const std::string& name : view.selected) {
      columns.push_back(scope.resolve({{.text = name, .span = view.query.name.span}}));
    }
    node = context_.plan.project(node, std::move(columns), view.selected, view.query.name.span);
  }
  return rename_columns(node, view.query.columns);
}

void QueryBinder::reach_depth(int depth, SourceSpan span) {
  if (depth > sql::kMaxNesting) {
    throw_invalid(absl::StrCat("views and subqueries are nested more than ", sql::kMaxNesting,
                               " levels deep here, or a view reads itself"),
                  span);
  }
  deepest_ = std::max(deepest_, depth);
}

void QueryBinder::forget_nodes() {
  scans_.clear();
  forget_bound_objects();
}

void QueryBinder::forget_bound_objects() {
  tables_.clear();
  views_.clear();
}

}  // namespace millrace
