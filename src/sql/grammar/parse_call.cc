#include <memory>
#include <utility>

#include "sql/grammar/grammar.h"

// Calls of functions, with the clauses of aggregates and windows.
namespace millrace::sql {
namespace {

SortKey parse_sort_key(TokenCursor& in) {
  SortKey key{.value = parse_expression(in)};
  key.descending = in.accept_any({"ASC", "DESC"}) == "DESC";
  if (in.accept("NULLS")) {
    key.nulls_first = in.expect_any({"FIRST", "LAST"}) == "FIRST";
  }
  return key;
}

FrameBound parse_frame_bound(TokenCursor& in) {
  FrameBound bound;
  if (in.accept("CURRENT ROW")) {
    return bound;
  }
  if (!in.accept("UNBOUNDED")) {
    bound.distance = parse_arithmetic(in);
  }
  const bool preceding = in.expect_any({"PRECEDING", "FOLLOWING"}) == "PRECEDING";
  bound.kind = preceding ? FrameBound::Kind::kPreceding : FrameBound::Kind::kFollowing;
  return bound;
}

Frame parse_frame(TokenCursor& in) {
  Frame frame{.by_rows = in.take().is("ROWS")};
  const bool between = in.accept("BETWEEN");
  frame.from = parse_frame_bound(in);
  if (between) {
    in.expect("AND");
    frame.to = parse_frame_bound(in);
  }
  return frame;
}

// One key or several in parentheses, since a comma would start the next argument.
Exprs parse_table_keys(TokenCursor& in) { return in.at("(") ? parse_expression_list(in) : list_of(parse_primary(in)); }

Expr parse_argument_value(TokenCursor& in) {
  const SourceSpan start = in.here();
  if (in.accept("*")) {
    return {.kind = Expr::Kind::kStar, .span = start};
  }
  if (in.at_any({"DEFAULT ,", "DEFAULT )"})) {
    return make_keyword(in.take().text, start);
  }
  if (in.at("MODEL") && in.at_name(1)) {
    throw_unsupported("a model as an argument", start);
  }
  Expr value{.kind = Expr::Kind::kTable, .span = start};
  if (in.accept("TABLE")) {
    value.query = in.at("(") ? parse_query(in) : parse_explicit_table(in);
  } else if (in.at_query() && !in.at("(")) {
    return {.kind = Expr::Kind::kSubquery, .span = start, .query = parse_query(in)};
  } else {
    value = parse_expression(in);
  }
  if (value.query && in.accept("PARTITION BY")) {
    value.kind = Expr::Kind::kTable;
    value.arguments = parse_table_keys(in);
  }
  return value;
}

Expr parse_argument(TokenCursor& in) {
  if (!in.at("=>", 1)) {
    return parse_argument_value(in);
  }
  Name name = in.any_name("an argument's name");
  in.take();
  return {.kind = Expr::Kind::kNamed,
          .span = name.span,
          .text = std::move(name.text),
          .arguments = list_of(parse_argument_value(in))};
}

void parse_null_treatment(TokenCursor& in, CallClauses& clauses) {
  clauses.ignore_nulls |= in.accept_any({"IGNORE NULLS", "RESPECT NULLS"}) == "IGNORE NULLS";
}

void parse_trailing_clauses(TokenCursor& in, CallClauses& clauses) {
  parse_null_treatment(in, clauses);
  if (in.accept("WITHIN GROUP (")) {
    clauses.order_by = parse_order_by(in);
    in.close_list();
  }
  if (in.accept("FILTER (")) {
    in.expect("WHERE");
    clauses.filter = parse_expression(in);
    in.expect(")");
  }
  if (in.accept("OVER")) {
    clauses.over = in.at("(") ? parse_window(in) : Window{.base = in.name("a window")};
  }
}

}  // namespace

Expr parse_call(TokenCursor& in, const Name& function) {
  Expr call = make_call(function.text, function.span, {});
  auto clauses = std::make_shared<CallClauses>();
  in.expect("(");
  if (!parse_special_arguments(in, call) && !in.at(")")) {
    clauses->distinct = in.accept_any({"DISTINCT", "ALL"}) == "DISTINCT";
    call.arguments = in.list(parse_argument);
    parse_null_treatment(in, *clauses);
    clauses->order_by = parse_order_by(in);
    in.close_list();
  } else {
    in.expect(")");
  }
  parse_trailing_clauses(in, *clauses);
  if (clauses->distinct || clauses->ignore_nulls || !clauses->order_by.empty() || clauses->filter || clauses->over) {
    call.clauses = std::move(clauses);
  }
  return call;
}

Window parse_window(TokenCursor& in) {
  Window window;
  in.expect("(");
  if (in.at_name() && !in.at_any({"ROWS", "RANGE"})) {
    window.base = in.name("a window");
  }
  window.partition_by = parse_partition_by(in);
  window.order_by = parse_order_by(in);
  if (in.at_any({"ROWS", "RANGE"})) {
    window.frame = parse_frame(in);
  }
  in.expect(")");
  return window;
}

Exprs parse_partition_by(TokenCursor& in) { return in.accept("PARTITION BY") ? in.list(parse_expression) : Exprs(); }

std::vector<SortKey> parse_order_by(TokenCursor& in) {
  return in.accept("ORDER BY") ? in.list(parse_sort_key) : std::vector<SortKey>();
}

}  // namespace millrace::sql
