#include <climits>
#include <utility>

#include "sql/grammar/grammar.h"

namespace millrace::sql {
namespace {

using Kind = RowPattern::Kind;

RowPattern parse_alternatives(TokenCursor& in);

std::optional<int> parse_count(TokenCursor& in) {
  return in.at(Token::Kind::kNumber) ? std::optional(in.integer("a count", 0, INT_MAX)) : std::nullopt;
}

void parse_quantifier(TokenCursor& in, RowPattern& pattern) {
  const std::string_view symbol = in.at("{ -") ? "" : in.accept_any({"*", "+", "?", "{"});
  if (symbol == "{") {
    const std::optional<int> first = parse_count(in);
    pattern.min_count = first.value_or(0);
    pattern.max_count = in.accept(",") ? parse_count(in) : first;
    in.expect("}");
  } else if (!symbol.empty()) {
    pattern.min_count = symbol == "+" ? 1 : 0;
    pattern.max_count = symbol == "?" ? std::optional(1) : std::nullopt;
  }
  pattern.reluctant = in.accept("?");
}

RowPattern parse_factor(TokenCursor& in) {
  TokenCursor::Nesting nesting(in);
  nesting.deepen();
  RowPattern pattern;
  const std::string_view opener = in.accept_any({"(", "{ -", "PERMUTE ("});
  if (opener.empty()) {
    pattern.variable = in.name("a pattern variable");
  } else if (opener == "PERMUTE (") {
    pattern = {.kind = Kind::kPermutation, .parts = in.list(parse_alternatives)};
    in.close_list();
  } else {
    pattern.kind = opener == "(" ? Kind::kSequence : Kind::kExclusion;
    pattern.parts.push_back(parse_alternatives(in));
    in.expect(opener == "(" ? ")" : "- }");
  }
  parse_quantifier(in, pattern);
  return pattern;
}

RowPattern parse_sequence(TokenCursor& in) {
  RowPattern sequence{.kind = Kind::kSequence};
  while (sequence.parts.empty() || in.at_name() || in.at_any({"(", "{ -"})) {
    sequence.parts.push_back(parse_factor(in));
  }
  return sequence;
}

RowPattern parse_alternatives(TokenCursor& in) {
  RowPattern alternatives{.kind = Kind::kAlternatives};
  while (alternatives.parts.empty() || in.accept("|")) {
    alternatives.parts.push_back(parse_sequence(in));
  }
  return alternatives.parts.size() == 1 ? std::move(alternatives.parts[0]) : std::move(alternatives);
}

void parse_skip(TokenCursor& in, MatchRecognize& match) {
  const std::string_view skip = in.expect_any({"TO NEXT ROW", "PAST LAST ROW", "TO FIRST", "TO LAST", "TO"});
  if (skip == "PAST LAST ROW") {
    match.skip = MatchRecognize::Skip::kPastLastRow;
  } else if (skip != "TO NEXT ROW") {
    match.skip = skip == "TO FIRST" ? MatchRecognize::Skip::kToFirst : MatchRecognize::Skip::kToLast;
    match.skip_target = in.name("a pattern variable");
  }
}

std::vector<SelectItem> parse_variables(TokenCursor& in, std::string_view link) {
  return in.list([link](TokenCursor& items) {
    Name variable = items.name("a pattern variable");
    items.expect(link);
    return SelectItem{.value = parse_expression(items), .alias = std::move(variable)};
  });
}

}  // namespace

MatchRecognize parse_match_recognize(TokenCursor& in) {
  MatchRecognize match{.span = in.here()};
  in.expect("MATCH_RECOGNIZE (");
  match.partition_by = parse_partition_by(in);
  match.order_by = parse_order_by(in);
  if (in.accept("MEASURES")) {
    match.measures = in.list(parse_select_item);
  }
  match.all_rows = in.accept_any({"ONE ROW PER MATCH", "ALL ROWS PER MATCH"}).starts_with("ALL");
  if (in.accept("AFTER MATCH SKIP")) {
    parse_skip(in, match);
  }
  in.expect("PATTERN (");
  match.pattern = parse_alternatives(in);
  in.expect(")");
  if (in.accept("WITHIN")) {
    match.within = parse_primary(in);
  }
  if (in.accept("SUBSET")) {
    match.subsets = parse_variables(in, "=");
  }
  in.expect("DEFINE");
  match.definitions = parse_variables(in, "AS");
  in.close_list();
  return match;
}

}  // namespace millrace::sql
