#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

#include "sql/grammar/grammar.h"

// The expressions that operators apply to: literals, names, calls, CASE and parentheses.
namespace millrace::sql {
namespace {

Expr take_literal(TokenCursor& in, Expr::Kind kind) {
  const SourceSpan span = in.here();
  return {.kind = kind, .span = span, .text = in.take().text};
}

// A string goes on in the next one if that is on a later line.
Expr parse_string(TokenCursor& in, Expr::Kind kind) {
  const Token::Kind token_kind = in.peek().kind;
  Expr literal = take_literal(in, kind);
  while (in.at(token_kind) && in.at_new_line()) {
    literal.text += in.take().text;
  }
  return literal;
}

Expr parse_temporal(TokenCursor& in) {
  const SourceSpan start = in.here();
  const std::string_view word = in.expect_any({"DATE", "TIME", "TIMESTAMP WITH LOCAL TIME ZONE", "TIMESTAMP"});
  TypeId id = word == "TIMESTAMP" ? TypeId::kTimestamp : TypeId::kTimestampLtz;
  if (!word.starts_with("TIMESTAMP")) {
    id = word == "DATE" ? TypeId::kDate : TypeId::kTime;
  }
  return {.kind = Expr::Kind::kTemporal, .span = start, .text = in.string("the value").text, .type = Type(id)};
}

// JDBC's {d '2024-03-05'}, and likewise t and ts.
Expr parse_jdbc_escape(TokenCursor& in) {
  const SourceSpan start = in.here();
  in.take();
  const std::string_view word = in.expect_any({"D", "T", "TS", "FN"});
  if (word == "FN") {
    throw_unsupported("JDBC's {fn ...} around a call", start);
  }
  const TypeId id = word == "D" ? TypeId::kDate : (word == "T" ? TypeId::kTime : TypeId::kTimestamp);
  Expr literal{.kind = Expr::Kind::kTemporal, .span = start, .text = in.string("the value").text, .type = Type(id)};
  in.expect("}");
  return literal;
}

Expr parse_decimal_text(TokenCursor& in) {
  in.take();
  const std::string_view text = absl::StripPrefix(in.peek().text, "+");
  const std::vector<Token> digits = tokenize(absl::StripPrefix(text, "-"));
  if (digits.size() != 2 || digits[0].kind != Token::Kind::kNumber || text.find_first_of("eE ") != text.npos) {
    in.fail("a decimal number between the quotes");
  }
  Expr literal{.kind = Expr::Kind::kNumber, .span = in.here(), .text = std::string(text)};
  in.take();
  return literal;
}

Expr parse_interval(TokenCursor& in) {
  const SourceSpan start = in.here();
  in.take();
  const bool negative = in.accept_any({"-", "+"}) == "-";
  Expr interval{.kind = Expr::Kind::kInterval, .span = start, .text = "1"};
  std::optional<Expr> factor;
  if (in.at(Token::Kind::kString) || in.at(Token::Kind::kNumber)) {
    interval.text = in.take().text;
  } else if (in.at("(") && !in.at_query(1)) {
    in.take();
    factor = parse_expression(in);
    in.expect(")");
  } else {
    factor = parse_primary(in);
  }
  interval.names = parse_interval_units(in);
  if (factor) {
    interval = make_call("*", start, list_of(std::move(interval), std::move(*factor)));
  }
  return negative ? make_call("-", start, list_of(std::move(interval))) : std::move(interval);
}

Expr parse_case(TokenCursor& in) {
  Expr call = make_call("CASE", in.here(), {});
  in.take();
  const bool has_operand = !in.at("WHEN");
  if (has_operand) {
    call.text = "CASE OF";
    call.arguments.push_back(parse_expression(in));
  }
  in.expect("WHEN");
  do {
    Exprs candidates = has_operand ? in.list(parse_expression) : list_of(parse_expression(in));
    in.expect("THEN");
    Expr result = parse_expression(in);
    if (candidates.size() > 1) {
      // The result is repeated for each candidate, so it is shared rather than copied.
      const SourceSpan span = result.span;
      result = {.kind = Expr::Kind::kShared, .span = span, .shared = std::make_shared<Expr>(std::move(result))};
      for (size_t i = 0; i + 1 < candidates.size(); ++i) {
        call.arguments.push_back(std::move(candidates[i]));
        call.arguments.push_back(result);
      }
    }
    call.arguments.push_back(std::move(candidates.back()));
    call.arguments.push_back(std::move(result));
  } while (in.accept("WHEN"));
  if (in.accept("ELSE")) {
    call.arguments.push_back(parse_expression(in));
  }
  in.expect("END");
  return call;
}

Expr parse_interval_between(TokenCursor& in, Expr difference, SourceSpan span) {
  if (difference.names.back().text != "-") {
    in.fail("an operator; only a difference of two times takes a unit");
  }
  Expr from = std::move(difference.arguments.back());
  difference.arguments.pop_back();
  difference.names.pop_back();
  return make_call(
      "INTERVAL BETWEEN", span,
      list_of(make_keyword(parse_interval_units(in)[0].text, span), std::move(difference), std::move(from)));
}

Expr parse_parenthesized(TokenCursor& in) {
  if (in.at_query(1)) {
    return parse_subquery(in);
  }
  const SourceSpan start = in.here();
  in.take();
  Exprs items = in.list(parse_expression);
  in.expect(")");
  if (items.size() > 1) {
    return make_call("ROW", start, std::move(items));
  }
  // (a - b) DAY is the difference as an interval.
  if (items[0].kind == Expr::Kind::kChain && in.at_any({"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"})) {
    return parse_interval_between(in, std::move(items[0]), start);
  }
  return std::move(items[0]);
}

Expr parse_name_or_call(TokenCursor& in) {
  const bool is_keyword_function = in.at_any({"LEFT (", "RIGHT ("});
  if (!is_keyword_function && !in.at_name()) {
    in.fail(in.at_any({",", ")", "FROM"}, 1) && in.at(Token::Kind::kWord) && !in.at("FROM")
                ? "an expression; a reserved word is a name only between backticks"
                : "an expression");
  }
  const SourceSpan start = in.here();
  Names names = {in.any_name("a name")};
  while (in.accept(".")) {
    if (in.accept("*")) {
      return {.kind = Expr::Kind::kStar, .span = in.since(start), .names = std::move(names)};
    }
    names.push_back(in.any_name("a name"));
  }
  if (!in.at("(")) {
    return {.kind = Expr::Kind::kColumn, .span = in.since(start), .names = std::move(names)};
  }
  const std::string function = absl::StrJoin(names, ".", [](std::string* out, const Name& name) { *out += name.text; });
  return parse_call(in, {.text = absl::AsciiStrToUpper(function), .span = in.since(start)});
}

// Nothing if the word starts no form of its own.
std::optional<Expr> parse_keyword_form(TokenCursor& in) {
  const SourceSpan start = in.here();
  if (in.at("NULL")) {
    return take_literal(in, Expr::Kind::kNull);
  }
  if (in.at_any({"TRUE", "FALSE", "UNKNOWN"})) {
    return take_literal(in, Expr::Kind::kBoolean);
  }
  if ((in.at_any({"DATE", "TIME", "TIMESTAMP"}) && in.at(Token::Kind::kString, 1)) || in.at("TIMESTAMP WITH LOCAL")) {
    return parse_temporal(in);
  }
  if (in.at("{")) {
    return parse_jdbc_escape(in);
  }
  if (in.at("DECIMAL") && in.at(Token::Kind::kString, 1)) {
    return parse_decimal_text(in);
  }
  if (in.at("INTERVAL")) {
    return parse_interval(in);
  }
  if (in.at("CASE")) {
    return parse_case(in);
  }
  if (in.at_any({"ARRAY [", "MAP [", "MULTISET ["})) {
    const std::string& name = in.take().text;
    return make_call(name, start, parse_expression_list(in, "[", "]"));
  }
  if (in.at_any({"EXISTS (", "ARRAY (", "MULTISET ("}) && in.at_query(2)) {
    const std::string& name = in.take().text;
    return make_call(name == "EXISTS" ? name : name + " OF QUERY", start, list_of(parse_subquery(in)));
  }
  if (in.at_any({"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"}) &&
      !in.at("(", 1)) {
    return make_call(in.take().text, start, {});
  }
  if (in.at_any({"RUNNING", "FINAL"}) && in.at_name(1) && in.at("(", 2)) {
    const std::string& name = in.take().text;
    return make_call(name, start, list_of(parse_name_or_call(in)));
  }
  return std::nullopt;
}

}  // namespace

Expr parse_subquery(TokenCursor& in) {
  Expr subquery{.kind = Expr::Kind::kSubquery, .span = in.here()};
  in.expect("(");
  subquery.query = parse_query(in);
  in.expect(")");
  subquery.text = in.tokens_since(subquery.span);  // By which GROUP BY knows it again.
  return subquery;
}

Expr parse_primary(TokenCursor& in) {
  TokenCursor::Nesting nesting(in);
  nesting.deepen();
  if (in.at(Token::Kind::kNumber)) {
    return take_literal(in, Expr::Kind::kNumber);
  }
  if (in.at(Token::Kind::kString)) {
    return parse_string(in, Expr::Kind::kString);
  }
  if (in.at(Token::Kind::kBinary)) {
    return parse_string(in, Expr::Kind::kBinary);
  }
  if (in.at("(")) {
    return parse_parenthesized(in);
  }
  std::optional<Expr> form = parse_keyword_form(in);
  return form ? std::move(*form) : parse_name_or_call(in);
}

}  // namespace millrace::sql
