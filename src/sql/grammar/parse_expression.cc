#include <utility>

#include "absl/strings/str_cat.h"

#include "sql/grammar/grammar.h"

// Operators, from the tightest to the loosest.
namespace millrace::sql {
namespace {

using Rule = Expr (*)(TokenCursor&);

Expr parse_postfix(TokenCursor& in) {
  TokenCursor::Nesting nesting(in);
  Expr value = parse_primary(in);
  while (in.at_any({"[", "."})) {
    nesting.deepen();
    const SourceSpan start = in.here();
    if (in.accept("[")) {
      value = make_call("ITEM", start, list_of(std::move(value), parse_expression(in)));
      in.expect("]");
    } else {
      in.take();
      Name field = in.any_name("a field's name");
      value = {.kind = Expr::Kind::kField,
               .span = field.span,
               .text = std::move(field.text),
               .arguments = list_of(std::move(value))};
    }
  }
  return value;
}

Expr parse_signed(TokenCursor& in) {
  const SourceSpan start = in.here();
  const std::string_view sign = in.accept_any({"-", "+"});
  if (sign.empty()) {
    return parse_postfix(in);
  }
  TokenCursor::Nesting nesting(in);
  nesting.deepen();
  Expr operand = parse_signed(in);
  // The sign belongs to the literal, or the smallest INT would be a BIGINT.
  if (sign == "-" && operand.kind == Expr::Kind::kNumber && !operand.text.starts_with('-')) {
    return {.kind = Expr::Kind::kNumber, .span = in.since(start), .text = "-" + operand.text};
  }
  return make_call(sign, start, list_of(std::move(operand)));
}

Expr parse_chain(TokenCursor& in, TokenCursor::Phrases operators, Rule parse_operand) {
  Expr first = parse_operand(in);
  if (!in.at_any(operators)) {
    return first;
  }
  Expr chain{.kind = Expr::Kind::kChain, .span = first.span, .arguments = list_of(std::move(first))};
  while (in.at_any(operators)) {
    const SourceSpan span = in.here();
    chain.names.push_back({.text = in.take().text, .span = span});
    chain.arguments.push_back(parse_operand(in));
  }
  return chain;
}

// As in Flink, || binds as tightly as *.
Expr parse_product(TokenCursor& in) { return parse_chain(in, {"*", "/", "%", "||"}, parse_signed); }

// The rest of a predicate whose keyword `name` was taken.
Exprs parse_predicate_operands(TokenCursor& in, std::string& name, Expr subject) {
  Exprs operands = list_of(std::move(subject));
  if (name.ends_with("BETWEEN")) {
    name += in.accept_any({"SYMMETRIC", "ASYMMETRIC"}) == "SYMMETRIC" ? " SYMMETRIC" : "";
    operands.push_back(parse_arithmetic(in));
    in.expect("AND");
    operands.push_back(parse_arithmetic(in));
  } else if (!name.ends_with("IN") && !name.ends_with("ALL") && !name.ends_with("SOME")) {
    operands.push_back(parse_arithmetic(in));
    if (in.accept("ESCAPE")) {
      operands.push_back(parse_arithmetic(in));
    }
  } else if (in.at("(") && in.at_query(1)) {
    operands.push_back(parse_subquery(in));
  } else {
    in.expect("(");
    for (Expr& candidate : in.list(parse_expression)) {
      operands.push_back(std::move(candidate));
    }
    in.close_list();
  }
  return operands;
}

// Applies one comparison to `value`, if one follows.
bool extend_comparison(TokenCursor& in, Expr& value) {
  const SourceSpan span = in.here();
  std::string name(in.accept_any({"=", "<>", "!=", "<", "<=", ">", ">=", "OVERLAPS"}));
  if (!name.empty()) {
    if (in.at("=")) {
      in.fail("an expression; equality is a single =");
    }
    name = name == "!=" ? "<>" : name;
    if (in.at_any({"ALL (", "ANY (", "SOME ("})) {
      name += in.take().is("ALL") ? " ALL" : " SOME";
    } else {
      value = make_call(name, span, list_of(std::move(value), parse_arithmetic(in)));
      return true;
    }
  } else {
    name =
        in.accept_any({"BETWEEN", "NOT BETWEEN", "IN", "NOT IN", "LIKE", "NOT LIKE", "SIMILAR TO", "NOT SIMILAR TO"});
  }
  if (name.empty()) {
    return false;
  }
  Exprs operands = parse_predicate_operands(in, name, std::move(value));
  value = make_call(name, span, std::move(operands));
  return true;
}

// Applies one IS ... to `value`, if one follows.
bool extend_test(TokenCursor& in, Expr& value) {
  const SourceSpan span = in.here();
  const std::string_view is = in.accept_any({"IS NOT", "IS"});
  if (is.empty()) {
    return false;
  }
  const std::string_view test = in.expect_any({"NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT FROM", "JSON"});
  Exprs operands = list_of(std::move(value));
  if (test == "DISTINCT FROM") {
    operands.push_back(parse_arithmetic(in));
  } else if (test == "JSON" && in.at_any({"VALUE", "SCALAR", "ARRAY", "OBJECT"})) {
    operands.push_back(make_keyword(in.take().text, span));
  }
  value = make_call(absl::StrCat(is, " ", test), span, std::move(operands));
  return true;
}

Expr parse_predicate(TokenCursor& in) {
  TokenCursor::Nesting nesting(in);
  const SourceSpan start = in.here();
  if (in.accept("NOT")) {
    nesting.deepen();
    return make_call("NOT", start, list_of(parse_predicate(in)));
  }
  Expr value = parse_arithmetic(in);
  while (extend_comparison(in, value) || extend_test(in, value)) {
    nesting.deepen();
  }
  return value;
}

// One call with all the operands.
Expr parse_connective(TokenCursor& in, std::string_view word, Rule parse_operand) {
  Expr first = parse_operand(in);
  if (!in.at(word)) {
    return first;
  }
  Expr call = make_call(word, in.here(), list_of(std::move(first)));
  while (in.accept(word)) {
    call.arguments.push_back(parse_operand(in));
  }
  return call;
}

Expr parse_conjunction(TokenCursor& in) { return parse_connective(in, "AND", parse_predicate); }

}  // namespace

Expr parse_arithmetic(TokenCursor& in) { return parse_chain(in, {"+", "-"}, parse_product); }

Expr parse_expression(TokenCursor& in) { return parse_connective(in, "OR", parse_conjunction); }

Exprs parse_expression_list(TokenCursor& in, std::string_view opener, std::string_view closer) {
  in.expect(opener);
  Exprs items = in.at(closer) ? Exprs() : in.list(parse_expression);
  in.close_list(closer);
  return items;
}

Expr make_call(std::string_view name, SourceSpan span, Exprs arguments) {
  return {.kind = Expr::Kind::kCall, .span = span, .text = std::string(name), .arguments = std::move(arguments)};
}

Expr make_keyword(std::string_view word, SourceSpan span) {
  return {.kind = Expr::Kind::kKeyword, .span = span, .text = std::string(word)};
}

}  // namespace millrace::sql
