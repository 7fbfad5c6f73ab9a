#include <memory>
#include <utility>

#include "sql/grammar/grammar.h"

namespace millrace::sql {
namespace {

using Kind = TableRef::Kind;

void parse_table_source(TokenCursor& in, TableRef& table) {
  table.lateral = in.accept("LATERAL");
  if (in.at("(") && in.at_query(1)) {
    table.kind = Kind::kSubquery;
    table.query = parse_subquery(in).query;
  } else if (in.accept("(")) {
    table.kind = Kind::kParenthesized;
    table.nested = std::make_shared<TableRef>(parse_from(in));
    in.expect(")");
  } else if (in.accept("TABLE (")) {
    table.kind = Kind::kFunction;
    table.call = parse_primary(in);
    in.expect(")");
  } else if (in.at_name() && in.at("(", 1)) {
    table.kind = in.at("UNNEST") ? Kind::kUnnest : Kind::kFunction;
    table.call = parse_primary(in);
    table.with_ordinality = in.accept("WITH ORDINALITY");
  } else {
    table.path = in.path("a table");
    table.hints = parse_hints(in);
  }
}

TableRef parse_table(TokenCursor& in) {
  TokenCursor::Nesting nesting(in);
  nesting.deepen();
  TableRef table{.span = in.here()};
  parse_table_source(in, table);
  if (in.accept("FOR SYSTEM_TIME AS OF")) {
    table.as_of = parse_arithmetic(in);
  }
  if (in.at("MATCH_RECOGNIZE")) {
    table.match = std::make_shared<MatchRecognize>(parse_match_recognize(in));
  }
  table.alias = parse_alias(in);
  if (table.alias && in.at("(")) {
    table.column_aliases = in.names_in_parentheses();
  }
  if (in.at_any({"TABLESAMPLE", "PIVOT", "UNPIVOT"})) {
    throw_unsupported(in.peek().text, in.here());
  }
  return table;
}

// Takes the words up to and with JOIN.
Join::Kind parse_join_kind(TokenCursor& in) {
  const std::string_view word = in.accept_any({"CROSS", "INNER", "LEFT", "RIGHT", "FULL"});
  Join::Kind kind = word == "CROSS" ? Join::Kind::kCross : Join::Kind::kInner;
  if (word == "LEFT" || word == "RIGHT" || word == "FULL") {
    kind = word == "LEFT" ? Join::Kind::kLeft : Join::Kind::kRight;
    kind = word == "FULL" ? Join::Kind::kFull : kind;
    in.accept("OUTER");
  }
  in.expect("JOIN");
  return kind;
}

void parse_join(TokenCursor& in, Join& join) {
  join.span = in.here();
  if (in.at_any({"CROSS APPLY", "OUTER APPLY"})) {
    throw_invalid("Flink SQL has no APPLY; write CROSS JOIN LATERAL, or LEFT JOIN LATERAL ... ON TRUE", join.span);
  }
  join.natural = in.accept("NATURAL");
  join.kind = !join.natural && in.accept(",") ? Join::Kind::kComma : parse_join_kind(in);
  join.right = parse_table(in);
  if (join.kind == Join::Kind::kComma) {
    return;
  }
  if (in.accept("ON")) {
    join.condition = parse_expression(in);
  } else if (in.accept("USING")) {
    join.using_columns = in.names_in_parentheses();
  }
}

}  // namespace

TableRef parse_from(TokenCursor& in) {
  TableRef table = parse_table(in);
  while (in.at_any({",", "JOIN", "NATURAL", "CROSS", "INNER", "LEFT", "RIGHT", "FULL", "OUTER"})) {
    parse_join(in, table.joins.emplace_back());
  }
  return table;
}

}  // namespace millrace::sql
