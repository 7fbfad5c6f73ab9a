#include "planner/subquery/query_rewrites.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/numbers.h"
#include "planner/aggregate/aggregate_list.h"
#include "planner/binding/query_rows.h"

namespace millrace {
namespace {

using Kind = sql::Expr::Kind;

bool is_call(const sql::Expr& syntax, std::string_view name) {
  return syntax.kind == Kind::kCall && syntax.text == name;
}

bool contains(const sql::Expr& syntax, const std::function<bool(const sql::Expr&)>& matches) {
  bool found = false;
  walk_syntax(syntax, [&](const sql::Expr& part) { return !(found = found || matches(part)); });
  return found;
}

bool is_empty_set(const sql::Expr& key) { return is_call(key, "ROW") && key.arguments.empty(); }

// A window that names another has that one's partitions.
void partition(sql::Window& window, const sql::Exprs& keys) {
  if (!window.base) {
    window.partition_by.append_range(keys);
  }
}

void partition(sql::Expr& syntax, const sql::Exprs& keys) {
  if (is_over_call(syntax)) {
    sql::CallClauses clauses = *syntax.clauses;
    partition(*clauses.over, keys);
    syntax.clauses = std::make_shared<const sql::CallClauses>(std::move(clauses));
  }
  if (syntax.shared && contains(*syntax.shared, is_over_call)) {
    throw_unsupported("OVER as the result of a WHEN with several values, in a correlated subquery", syntax.span);
  }
  for (sql::Expr& argument : syntax.arguments) {
    partition(argument, keys);
  }
}

void group(sql::Select& select, const sql::Exprs& keys) {
  for (const sql::Expr& key : select.group_by) {
    if (is_call(key, "ROLLUP") || is_call(key, "CUBE") ||
        (is_call(key, "GROUPING SETS") && contains(key, is_empty_set))) {
      throw_unsupported("a grouping set without keys in a correlated subquery", key.span);
    }
  }
  std::erase_if(select.group_by, is_empty_set);
  select.group_by.append_range(keys);
}

void replace_aliases(sql::Expr& syntax, const sql::Select& select) {
  if (syntax.kind == Kind::kColumn && syntax.names.size() == 1) {
    const auto item = std::ranges::find_if(select.items, [&](const sql::SelectItem& each) {
      const sql::Name* own = each.value.kind == Kind::kColumn ? &each.value.names.back() : nullptr;
      const sql::Name* name = each.alias ? &*each.alias : own;
      return name != nullptr && name->text == syntax.names[0].text;
    });
    syntax = item != select.items.end() ? item->value : syntax;
  } else if (!is_aggregate(syntax.text)) {
    for (sql::Expr& argument : syntax.arguments) {
      replace_aliases(argument, select);
    }
  }
}

// ORDER BY may name a selected column, or give its position, which OVER may not.
sql::Expr row_number(const sql::Query& query, const sql::Exprs& keys) {
  const auto& select = std::get<sql::Select>(query.body);
  sql::Window window{.partition_by = keys, .order_by = query.order_by};
  for (sql::SortKey& key : window.order_by) {
    if (size_t position = 0; key.value.kind == Kind::kNumber && absl::SimpleAtoi(key.value.text, &position)) {
      key.value = select.items.at(position - 1).value;
    } else {
      replace_aliases(key.value, select);
    }
  }
  if (window.order_by.empty()) {
    window.order_by.push_back({.value = keys[0]});
  }
  return {.kind = Kind::kCall,
          .span = query.limit ? query.limit->span : query.offset->span,
          .text = "ROW_NUMBER",
          .clauses = std::make_shared<const sql::CallClauses>(sql::CallClauses{.over = std::move(window)})};
}

}  // namespace

sql::QueryPtr share(sql::Query query) { return std::make_shared<const sql::Query>(std::move(query)); }

bool has_subquery(const sql::Expr& syntax) {
  return contains(syntax, [](const sql::Expr& part) { return part.kind == Kind::kSubquery; });
}

std::vector<const sql::Expr*> conjuncts_of(const sql::Expr& condition) {
  std::vector<const sql::Expr*> conjuncts;
  walk_syntax(condition, [&](const sql::Expr& part) {
    if (!is_call(part, "AND")) {
      conjuncts.push_back(&part);
    }
    return is_call(part, "AND");
  });
  return conjuncts;
}

std::optional<sql::Expr> all_of(sql::Exprs conditions) {
  if (conditions.size() <= 1) {
    return conditions.empty() ? std::nullopt : std::optional(std::move(conditions[0]));
  }
  const SourceSpan span = conditions[0].span;
  return sql::Expr{.kind = Kind::kCall, .span = span, .text = "AND", .arguments = std::move(conditions)};
}

std::vector<const sql::Expr*> aggregate_calls(const sql::Select& select, const BindContext& context) {
  std::vector<const sql::Expr*> calls;
  const auto visit = [&](const sql::Expr& part) {
    const bool found = is_aggregate_call(part, context);
    if (found) {
      calls.push_back(&part);
    }
    return !found;
  };
  for (const sql::SelectItem& item : select.items) {
    walk_syntax(item.value, visit);
  }
  if (select.having) {
    walk_syntax(*select.having, visit);
  }
  return calls;
}

bool is_total(const sql::Select& select, const BindContext& context) {
  return std::ranges::all_of(select.group_by, is_empty_set) &&
         (!select.group_by.empty() || select.having || !aggregate_calls(select, context).empty());
}

bool has_windows(const sql::Select& select) {
  return select.qualify || std::ranges::any_of(select.items, [](const sql::SelectItem& item) {
           return contains(item.value, is_over_call);
         });
}

bool is_one_row(const sql::Select& select, const BindContext& context) {
  return !has_windows(select) && (is_total(select, context) || (!select.from && select.group_by.empty()));
}

bool is_limited(const sql::Query& query) { return query.limit || query.offset; }

bool can_limit_by_key(const sql::Query& query, const BindContext& context) {
  const auto* select = std::get_if<sql::Select>(&query.body);
  const auto is_star = [](const sql::SelectItem& item) { return item.value.kind == Kind::kStar; };
  const auto is_position = [](const sql::SortKey& key) { return key.value.kind == Kind::kNumber; };
  return select != nullptr && !select->distinct && !has_windows(*select) && !is_one_row(*select, context) &&
         !(std::ranges::any_of(select->items, is_star) && std::ranges::any_of(query.order_by, is_position));
}

sql::Query with_limit_outside(sql::Query query, const Schema& columns, const BindContext& context) {
  sql::Query outside{.span = query.span,
                     .order_by = std::exchange(query.order_by, {}),
                     .limit = std::exchange(query.limit, {}),
                     .offset = std::exchange(query.offset, {})};
  if (const auto* inner = std::get_if<sql::Select>(&query.body); inner != nullptr && is_one_row(*inner, context)) {
    outside.order_by.clear();
  }
  auto& select = std::get<sql::Select>(outside.body);
  select.from = {.kind = sql::TableRef::Kind::kSubquery, .span = query.span, .query = share(std::move(query))};
  for (const Field& column : columns) {
    const sql::Name name{.text = column.name, .span = outside.span};
    select.items.push_back({.value = {.kind = Kind::kColumn, .span = outside.span, .names = {name}}});
  }
  return outside;
}

sql::SetOperation as_union(const sql::Values& values) {
  sql::SetOperation all;
  for (const sql::Expr& row : values.rows) {
    sql::Select select;
    for (const sql::Expr& value : row.arguments) {
      const sql::Name name{.text = "EXPR$" + std::to_string(select.items.size()), .span = value.span};
      select.items.push_back({.value = value, .alias = name});
    }
    if (!all.operands.empty()) {
      all.operators.push_back({.all = true, .span = row.span});
    }
    all.operands.push_back(share({.span = row.span, .body = std::move(select)}));
  }
  return all;
}

void add_outer_table(sql::Select& select, bool first, SourceSpan span) {
  sql::TableRef outer{.span = span, .path = {.parts = {{.text = kOuterTable, .span = span}}, .span = span}};
  if (!select.from) {
    select.from = std::move(outer);
    return;
  }
  std::vector<sql::Join> joins = std::exchange(select.from->joins, {});
  for (const sql::Join& join : joins) {
    if (first && (join.kind == sql::Join::Kind::kRight || join.kind == sql::Join::Kind::kFull)) {
      throw_unsupported("a column of the outer query within a FROM that has a RIGHT or FULL join", join.span);
    }
  }
  if (first) {
    std::swap(outer, *select.from);
  }
  joins.insert(first ? joins.begin() : joins.end(),
               {.kind = sql::Join::Kind::kCross, .span = span, .right = std::move(outer)});
  select.from->joins = std::move(joins);
}

void add_keys(sql::Query& query, const sql::Exprs& keys, const BindContext& context) {
  auto& select = std::get<sql::Select>(query.body);
  if (is_total(select, context) || !select.group_by.empty()) {
    group(select, keys);
  }
  if (keys.empty()) {
    return;
  }
  for (sql::SelectItem& item : select.items) {
    partition(item.value, keys);
  }
  if (select.qualify) {
    partition(*select.qualify, keys);
  }
  for (sql::NamedWindow& named : select.windows) {
    partition(named.window, keys);
  }
  const std::optional<sql::Expr> number = is_limited(query) ? std::optional(row_number(query, keys)) : std::nullopt;
  for (const sql::Expr& key : keys) {
    select.items.push_back({.value = key});
  }
  if (number) {
    select.items.push_back({.value = *number});
  }
  query.order_by.clear();
  query.limit.reset();
  query.offset.reset();
}

}  // namespace millrace
