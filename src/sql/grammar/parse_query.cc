#include <memory>
#include <utility>

#include "sql/grammar/grammar.h"

namespace millrace::sql {
namespace {

using MutableQuery = std::shared_ptr<Query>;

template <typename Body>
MutableQuery make_query(SourceSpan span, Body body) {
  auto query = std::make_shared<Query>();
  query->span = span;
  query->body = std::move(body);
  return query;
}

Expr parse_grouping_element(TokenCursor& in) {
  TokenCursor::Nesting nesting(in);
  const SourceSpan start = in.here();
  if (in.accept("( )")) {
    return make_call("ROW", start, {});
  }
  if (!in.accept("GROUPING SETS (")) {
    return parse_expression(in);
  }
  nesting.deepen();
  Expr sets = make_call("GROUPING SETS", start, in.list(parse_grouping_element));
  in.close_list();
  return sets;
}

NamedWindow parse_named_window(TokenCursor& in) {
  Name name = in.name("a window's name");
  in.expect("AS");
  return {.name = std::move(name), .window = parse_window(in)};
}

void parse_clause(TokenCursor& in, std::string_view keyword, std::optional<Expr>& clause) {
  if (in.accept(keyword)) {
    clause = parse_expression(in);
  }
}

// Starts after SELECT.
void parse_select(TokenCursor& in, Select& select) {
  select.hints = parse_hints(in);
  select.distinct = in.accept_any({"DISTINCT", "ALL"}) == "DISTINCT";
  select.items = in.list(parse_select_item);
  if (in.accept("FROM")) {
    select.from = parse_from(in);
  }
  parse_clause(in, "WHERE", select.where);
  if (in.accept("GROUP BY")) {
    const SourceSpan start = in.here();
    const bool distinct = in.accept_any({"DISTINCT", "ALL"}) == "DISTINCT";
    select.group_by = in.list(parse_grouping_element);
    if (distinct) {
      select.group_by = list_of(make_call("DISTINCT", start, std::move(select.group_by)));
    }
  }
  parse_clause(in, "HAVING", select.having);
  if (in.accept("WINDOW")) {
    select.windows = in.list(parse_named_window);
  }
  parse_clause(in, "QUALIFY", select.qualify);
}

Expr parse_values_row(TokenCursor& in) {
  const SourceSpan start = in.here();
  Expr row = parse_expression(in);
  const bool is_row = row.kind == Expr::Kind::kCall && row.text == "ROW" && row.span.begin == start.begin;
  return is_row ? std::move(row) : make_call("ROW", start, list_of(std::move(row)));
}

MutableQuery parse_query_operand(TokenCursor& in) {
  const SourceSpan start = in.here();
  if (in.accept("SELECT")) {
    auto query = std::make_shared<Query>();
    query->span = start;
    parse_select(in, std::get<Select>(query->body));
    return query;
  }
  if (in.accept("VALUES")) {
    return make_query(start, Values{.rows = in.list(parse_values_row)});
  }
  if (in.accept("TABLE")) {
    return make_query(start, SetOperation{.operands = {parse_explicit_table(in)}});
  }
  if (!in.at("(")) {
    in.fail("a query");
  }
  return make_query(start, SetOperation{.operands = {parse_subquery(in).query}});
}

MutableQuery parse_set_chain(TokenCursor& in, TokenCursor::Phrases words, MutableQuery (*parse_operand)(TokenCursor&)) {
  MutableQuery first = parse_operand(in);
  if (!in.at_any(words)) {
    return first;
  }
  SetOperation chain{.operands = {first}};
  while (in.at_any(words)) {
    SetOperator set_operator{.span = in.here()};
    if (in.at("MINUS")) {
      throw_invalid("Flink SQL has no MINUS; write EXCEPT", in.here());
    }
    if (!in.at("UNION")) {
      set_operator.kind = in.at("INTERSECT") ? SetOperator::Kind::kIntersect : SetOperator::Kind::kExcept;
    }
    in.take();
    set_operator.all = in.accept_any({"ALL", "DISTINCT"}) == "ALL";
    chain.operators.push_back(set_operator);
    chain.operands.push_back(parse_operand(in));
  }
  return make_query(first->span, std::move(chain));
}

MutableQuery parse_intersection(TokenCursor& in) { return parse_set_chain(in, {"INTERSECT"}, parse_query_operand); }

NamedQuery parse_with_item(TokenCursor& in) {
  NamedQuery item{.name = in.name("a name for the query")};
  if (in.at("(")) {
    item.columns = in.names_in_parentheses();
  }
  in.expect("AS");
  item.query = parse_subquery(in).query;
  return item;
}

void parse_limits(TokenCursor& in, Query& query) {
  if (in.accept("LIMIT") && !in.accept("ALL")) {
    query.limit = parse_primary(in);
  }
  if (in.accept("OFFSET")) {
    query.offset = parse_primary(in);
    in.accept_any({"ROWS", "ROW"});
  }
  if (!query.limit && in.accept("LIMIT")) {
    query.limit = parse_primary(in);
  } else if (!query.limit && in.accept("FETCH")) {
    in.expect_any({"FIRST", "NEXT"});
    query.limit = parse_primary(in);
    in.expect_any({"ROWS ONLY", "ROW ONLY"});
  }
}

}  // namespace

QueryPtr parse_query(TokenCursor& in) {
  TokenCursor::Nesting nesting(in);
  nesting.deepen();
  std::vector<NamedQuery> with;
  if (in.accept("WITH")) {
    if (in.at("RECURSIVE") && in.at_name(1)) {
      throw_unsupported("WITH RECURSIVE", in.here());
    }
    with = in.list(parse_with_item);
  }
  MutableQuery query = parse_set_chain(in, {"UNION", "EXCEPT", "MINUS"}, parse_intersection);
  query->with = std::move(with);
  query->order_by = parse_order_by(in);
  parse_limits(in, *query);
  return query;
}

QueryPtr select_all(TableRef table) {
  const SourceSpan span = table.span;
  return make_query(span,
                    Select{.items = {{.value = {.kind = Expr::Kind::kStar, .span = span}}}, .from = std::move(table)});
}

QueryPtr parse_explicit_table(TokenCursor& in) {
  return select_all({.span = in.here(), .path = in.path("a table's name"), .hints = parse_hints(in)});
}

SelectItem parse_select_item(TokenCursor& in) {
  const SourceSpan start = in.here();
  if (in.accept("*")) {
    return {.value = {.kind = Expr::Kind::kStar, .span = start}};
  }
  SelectItem item{.value = parse_expression(in)};
  if (item.value.kind != Expr::Kind::kStar) {
    item.alias = parse_alias(in);
  }
  return item;
}

std::optional<Name> parse_alias(TokenCursor& in) {
  return in.accept("AS") || in.at_name() ? std::optional(in.name("a name")) : std::nullopt;
}

}  // namespace millrace::sql
