#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sql/grammar/token_cursor.h"
#include "sql/syntax.h"

// The rules of the recursive-descent parser that its files share. Each starts at its first token, unless it says
// otherwise.
namespace millrace::sql {

// parse_type.cc
Type parse_type(TokenCursor& in);
// A unit of time in the singular, such as DAY for DAYS or SQL_TSI_DAY.
Name parse_time_unit(TokenCursor& in);
// DAY(3), or HOUR TO SECOND: one or two units.
Names parse_interval_units(TokenCursor& in);

// parse_expression.cc
Expr parse_expression(TokenCursor& in);
// An expression without comparisons or logic outside parentheses.
Expr parse_arithmetic(TokenCursor& in);
// "(a, b)" or, with other symbols, "[a, b]". It may be empty.
Exprs parse_expression_list(TokenCursor& in, std::string_view opener = "(", std::string_view closer = ")");
Expr make_call(std::string_view name, SourceSpan span, Exprs arguments);
Expr make_keyword(std::string_view word, SourceSpan span);

// Unlike a braced list, this moves its items.
template <typename... Items>
Exprs list_of(Items... items) {
  Exprs list;
  (list.push_back(std::move(items)), ...);
  return list;
}

// parse_primary.cc
Expr parse_primary(TokenCursor& in);
// A query in parentheses.
Expr parse_subquery(TokenCursor& in);

// parse_call.cc
// Starts at the parenthesis after the function's name, which is in upper case.
Expr parse_call(TokenCursor& in, const Name& function);
Window parse_window(TokenCursor& in);
// Each gives nothing if its keywords are not there.
Exprs parse_partition_by(TokenCursor& in);
std::vector<SortKey> parse_order_by(TokenCursor& in);

// parse_special_call.cc
// Reads the arguments of `call` if its function has a syntax of its own, such as CAST or EXTRACT.
bool parse_special_arguments(TokenCursor& in, Expr& call);

// parse_query.cc
QueryPtr parse_query(TokenCursor& in);
// What follows TABLE, as the query that reads it.
QueryPtr parse_explicit_table(TokenCursor& in);
SelectItem parse_select_item(TokenCursor& in);
std::optional<Name> parse_alias(TokenCursor& in);

// parse_from.cc
TableRef parse_from(TokenCursor& in);

// parse_match_recognize.cc
MatchRecognize parse_match_recognize(TokenCursor& in);

// parse_options.cc
RawOption make_option(Name key, Name value);
// 'key' = 'value'
RawOption parse_option(TokenCursor& in);
Name parse_option_key(TokenCursor& in);
// Keys or options in parentheses.
Names parse_option_keys(TokenCursor& in);
RawOptions parse_options(TokenCursor& in);
// Gives nothing if there is no hint comment.
Hints parse_hints(TokenCursor& in);

// parse_table.cc. Both start after the table's name.
CreateTable parse_create_table(TokenCursor& in, Target target);
AlterTable parse_alter_table(TokenCursor& in, Target target);
// Empty if there is none.
std::string parse_comment_clause(TokenCursor& in);

// parse_show.cc. Both start after the first word.
Show parse_show(TokenCursor& in);
Show parse_describe(TokenCursor& in);

}  // namespace millrace::sql
