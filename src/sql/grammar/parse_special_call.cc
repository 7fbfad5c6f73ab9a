#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

#include "sql/grammar/grammar.h"

// Functions with keywords between their arguments. Each rule turns them into a plain list, in the order that
// functions/function_registry.h gives.
namespace millrace::sql {
namespace {

void add_expression(TokenCursor& in, Expr& call) { call.arguments.push_back(parse_expression(in)); }

void add_unit(TokenCursor& in, Expr& call) {
  const Name unit = parse_time_unit(in);
  call.arguments.push_back(make_keyword(unit.text, unit.span));
}

// Adds the argument that `keyword` or a comma introduces, if one is there.
bool add_after(TokenCursor& in, Expr& call, std::string_view keyword) {
  const bool present = !in.accept_any({keyword, ","}).empty();
  if (present) {
    add_expression(in, call);
  }
  return present;
}

void parse_cast(TokenCursor& in, Expr& call) {
  add_expression(in, call);
  in.expect("AS");
  call.type = parse_type(in);
}

void parse_extract(TokenCursor& in, Expr& call) {
  add_unit(in, call);
  in.expect("FROM");
  add_expression(in, call);
}

void parse_unit_first(TokenCursor& in, Expr& call) {
  add_unit(in, call);
  while (add_after(in, call, ",")) {
  }
}

void parse_rounding(TokenCursor& in, Expr& call) {
  add_expression(in, call);
  if (in.accept("TO")) {
    add_unit(in, call);
  }
}

void parse_substring(TokenCursor& in, Expr& call) {
  add_expression(in, call);
  if (add_after(in, call, "FROM")) {
    add_after(in, call, "FOR");
  }
}

void parse_position(TokenCursor& in, Expr& call) {
  call.arguments.push_back(parse_arithmetic(in));
  in.expect("IN");
  add_expression(in, call);
  add_after(in, call, "FROM");
}

void parse_overlay(TokenCursor& in, Expr& call) {
  add_expression(in, call);
  if (add_after(in, call, "PLACING") && add_after(in, call, "FROM")) {
    add_after(in, call, "FOR");
  }
}

void parse_trim(TokenCursor& in, Expr& call) {
  const std::string_view side = in.accept_any({"BOTH", "LEADING", "TRAILING"});
  Expr characters{.kind = Expr::Kind::kString, .span = call.span, .text = " "};
  Expr text = in.at("FROM") ? characters : parse_expression(in);
  if (in.accept("FROM")) {
    characters = std::exchange(text, parse_expression(in));
  }
  call.arguments =
      list_of(make_keyword(side.empty() ? "BOTH" : side, call.span), std::move(characters), std::move(text));
}

// Each clause becomes a keyword such as "NULL ON ERROR". "RETURNING" is followed by a NULL of the type, and
// "DEFAULT ON EMPTY" and "DEFAULT ON ERROR" by the value.
void parse_json_clauses(TokenCursor& in, Expr& call) {
  while (!in.at(")")) {
    const SourceSpan start = in.here();
    std::string clause(
        in.accept_any({"RETURNING", "DEFAULT", "NULL", "ERROR", "TRUE", "FALSE", "UNKNOWN", "ABSENT", "EMPTY ARRAY",
                       "EMPTY OBJECT", "WITHOUT", "WITH CONDITIONAL", "WITH UNCONDITIONAL", "WITH"}));
    std::optional<Expr> value;
    if (clause.empty()) {
      in.fail("')' or a clause such as NULL ON ERROR");
    } else if (clause == "RETURNING") {
      value = make_call("CAST", start, list_of(Expr{.span = start}));
      value->type = parse_type(in);
    } else if (clause.starts_with("WITH")) {
      in.expect_any({"ARRAY WRAPPER", "WRAPPER"});
      clause = absl::StrCat(clause == "WITH" ? "WITH UNCONDITIONAL" : clause, " WRAPPER");
    } else {
      if (clause == "DEFAULT") {
        value = parse_expression(in);
      }
      absl::StrAppend(&clause, " ", in.expect_any({"ON EMPTY", "ON ERROR", "ON NULL"}));
    }
    call.arguments.push_back(make_keyword(clause, start));
    if (value) {
      call.arguments.push_back(std::move(*value));
    }
  }
}

bool at_json_list_end(const TokenCursor& in) { return in.at_any({")", "NULL ON", "ABSENT ON"}); }

void parse_json_values(TokenCursor& in, Expr& call) {
  if (!at_json_list_end(in)) {
    call.arguments = in.list(parse_expression);
  }
  parse_json_clauses(in, call);
}

void parse_json_pairs(TokenCursor& in, Expr& call) {
  for (bool more = !at_json_list_end(in); more; more = in.accept(",")) {
    if (!in.at_any({"KEY VALUE", "KEY :"})) {
      in.accept("KEY");
    }
    add_expression(in, call);
    in.expect_any({"VALUE", ":"});
    add_expression(in, call);
  }
  parse_json_clauses(in, call);
}

struct SpecialSyntax {
  std::string_view function;
  void (*parse)(TokenCursor& in, Expr& call);
};

constexpr SpecialSyntax kSpecialSyntaxes[] = {
    {"CAST", parse_cast},
    {"TRY_CAST", parse_cast},
    {"EXTRACT", parse_extract},
    {"TIMESTAMPADD", parse_unit_first},
    {"TIMESTAMPDIFF", parse_unit_first},
    {"FLOOR", parse_rounding},
    {"CEIL", parse_rounding},
    {"CEILING", parse_rounding},
    {"SUBSTRING", parse_substring},
    {"POSITION", parse_position},
    {"OVERLAY", parse_overlay},
    {"TRIM", parse_trim},
    {"JSON_EXISTS", parse_json_values},
    {"JSON_VALUE", parse_json_values},
    {"JSON_QUERY", parse_json_values},
    {"JSON_ARRAY", parse_json_values},
    {"JSON_ARRAYAGG", parse_json_values},
    {"JSON_OBJECT", parse_json_pairs},
    {"JSON_OBJECTAGG", parse_json_pairs},
};

}  // namespace

bool parse_special_arguments(TokenCursor& in, Expr& call) {
  const auto* syntax = std::ranges::find(kSpecialSyntaxes, call.text, &SpecialSyntax::function);
  if (syntax == std::end(kSpecialSyntaxes)) {
    return false;
  }
  syntax->parse(in, call);
  return true;
}

}  // namespace millrace::sql
