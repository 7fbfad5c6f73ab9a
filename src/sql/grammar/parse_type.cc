#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

#include "core/decimal.h"
#include "core/text/suggest.h"
#include "sql/grammar/grammar.h"

namespace millrace::sql {
namespace {

struct Spelling {
  std::string_view phrase;
  TypeId id;
  int size = 0;        // When the script gives none.
  bool sized = false;  // Whether it may give one.
};

// A phrase precedes the shorter ones that it starts with.
constexpr Spelling kSpellings[] = {
    {"BOOLEAN", TypeId::kBoolean},
    {"TINYINT", TypeId::kTinyInt},
    {"SMALLINT", TypeId::kSmallInt},
    {"INT", TypeId::kInt},
    {"INTEGER", TypeId::kInt},
    {"BIGINT", TypeId::kBigInt},
    {"FLOAT", TypeId::kFloat},
    {"REAL", TypeId::kFloat},
    {"DOUBLE PRECISION", TypeId::kDouble},
    {"DOUBLE", TypeId::kDouble},
    {"DECIMAL", TypeId::kDecimal, 10, true},
    {"DEC", TypeId::kDecimal, 10, true},
    {"NUMERIC", TypeId::kDecimal, 10, true},
    {"STRING", TypeId::kVarchar, Type::kMaxLength},
    {"VARCHAR", TypeId::kVarchar, Type::kMaxLength, true},
    {"CHAR VARYING", TypeId::kVarchar, Type::kMaxLength, true},
    {"CHARACTER VARYING", TypeId::kVarchar, Type::kMaxLength, true},
    {"CHAR", TypeId::kChar, 1, true},
    {"CHARACTER", TypeId::kChar, 1, true},
    {"BYTES", TypeId::kVarbinary, Type::kMaxLength},
    {"VARBINARY", TypeId::kVarbinary, Type::kMaxLength, true},
    {"BINARY VARYING", TypeId::kVarbinary, Type::kMaxLength, true},
    {"BINARY", TypeId::kBinary, 1, true},
    {"DATE", TypeId::kDate},
    {"TIME", TypeId::kTime, 0, true},
    {"TIMESTAMP", TypeId::kTimestamp, 6, true},
    {"TIMESTAMP_LTZ", TypeId::kTimestampLtz, 6, true},
};

// What people bring from the DDL of other systems.
constexpr std::pair<std::string_view, std::string_view> kForeignTypes[] = {
    {"BOOL", "BOOLEAN"}, {"DATETIME", "TIMESTAMP(3)"}, {"LONG", "BIGINT"}, {"STRUCT", "ROW"}, {"TEXT", "STRING"}};

constexpr std::string_view kTimeUnits[] = {
    "MILLENNIUM", "CENTURY", "DECADE", "YEAR",   "ISOYEAR", "QUARTER",     "MONTH",       "WEEK",       "DAY",  "DOW",
    "ISODOW",     "DOY",     "HOUR",   "MINUTE", "SECOND",  "MILLISECOND", "MICROSECOND", "NANOSECOND", "EPOCH"};

[[noreturn]] void reject_type(const TokenCursor& in) {
  if (in.at("RAW")) {
    throw_unsupported("the type RAW, which holds a Java object", in.here());
  }
  for (const auto& [foreign, ours] : kForeignTypes) {
    if (in.at(foreign)) {
      in.fail(absl::StrCat("a type; Flink SQL calls this one ", ours));
    }
  }
  std::vector<std::string> names = {"ARRAY", "MAP", "MULTISET", "ROW"};
  for (const Spelling& spelling : kSpellings) {
    names.emplace_back(spelling.phrase);
  }
  in.fail(absl::StrCat("a type", in.at(Token::Kind::kWord) ? did_you_mean(in.peek().text, names) : ""));
}

// As in Flink, a precision past the greatest stands for the greatest, so MySQL's DECIMAL(65, 30) is DECIMAL(38, 30).
Type parse_size(TokenCursor& in, const Spelling& spelling) {
  Type fallback(spelling.id, spelling.size);
  if (!spelling.sized || !in.accept("(")) {
    return fallback;
  }
  int size = 0;
  int scale = 0;
  if (spelling.id == TypeId::kDecimal) {
    size = std::min(in.integer("a precision", 1, INT32_MAX), kMaxDecimalPrecision);
    scale = in.accept(",") ? in.integer("a scale", 0, size) : 0;
  } else if (fallback.is_text() || fallback.is_binary()) {
    size = in.integer("a length", 1, Type::kMaxLength);
  } else {
    size = std::min(in.integer("a precision", 0, INT32_MAX), 9);
  }
  in.expect(")");
  return Type(spelling.id, size, scale);
}

Type parse_scalar_type(TokenCursor& in) {
  const SourceSpan start = in.here();
  const auto* spelling = std::ranges::find_if(kSpellings, [&](const Spelling& s) { return in.accept(s.phrase); });
  if (spelling == std::end(kSpellings)) {
    reject_type(in);
  }
  Type type = parse_size(in, *spelling);
  if (type.id() == TypeId::kTimestamp && in.accept("WITH LOCAL TIME ZONE")) {
    return Type::timestamp_ltz(type.precision());
  }
  if (type.id() == TypeId::kTimestamp || type.id() == TypeId::kTime) {
    if (in.at_any({"WITH TIME ZONE", "WITH LOCAL"})) {
      throw_invalid("the only type with a time zone is TIMESTAMP WITH LOCAL TIME ZONE", start);
    }
    in.accept("WITHOUT TIME ZONE");
  }
  if (type.is_text() && in.accept("CHARACTER SET")) {
    in.any_name("a character set");
  }
  return type;
}

Schema parse_fields(TokenCursor& in) {
  std::set<std::string> names;
  return in.list([&](TokenCursor&) {
    const Name name = in.any_name("a field's name");
    if (!names.insert(name.text).second) {
      throw_invalid(absl::StrCat("this ROW already has a field named '", name.text, "'"), name.span);
    }
    Field field{.name = name.text, .type = parse_type(in)};
    if (in.accept("COMMENT") || in.at(Token::Kind::kString)) {
      in.string("a comment");
    }
    return field;
  });
}

Type parse_row_type(TokenCursor& in) {
  if (in.accept("<>")) {
    return Type::row({});
  }
  const std::string_view closer = in.expect_any({"<", "("}) == "<" ? ">" : ")";
  Schema fields = parse_fields(in);
  in.close_list(closer);
  return Type::row(std::move(fields));
}

Type parse_structured_type(TokenCursor& in) {
  in.expect("<");
  std::string class_name = in.string("the name of a class").text;
  Schema fields = in.accept(",") ? parse_fields(in) : Schema();
  in.close_list(">");
  return Type::structured(std::move(class_name), std::move(fields));
}

Type parse_base_type(TokenCursor& in) {
  if (in.accept("ROW")) {
    return parse_row_type(in);
  }
  if (in.accept("STRUCTURED")) {
    return parse_structured_type(in);
  }
  if (in.accept("VARIANT")) {
    return Type::string_as(Alias::kVariant);
  }
  if (in.accept("INTERVAL")) {
    const std::string unit = parse_interval_units(in)[0].text;
    return unit == "YEAR" || unit == "QUARTER" || unit == "MONTH" ? Type(TypeId::kIntervalYearMonth)
                                                                  : Type(TypeId::kIntervalDayTime, 3);
  }
  const std::string_view collection = in.accept_any({"ARRAY", "MULTISET", "MAP"});
  if (collection.empty()) {
    return parse_scalar_type(in);
  }
  in.expect("<");
  Type type = parse_type(in);
  if (collection == "MAP") {
    in.expect(",");
    type = Type::map(type, parse_type(in));
  } else {
    type = collection == "ARRAY" ? Type::array(type) : Type::multiset(type);
  }
  in.expect(">");
  return type;
}

}  // namespace

Type parse_type(TokenCursor& in) {
  TokenCursor::Nesting nesting(in);
  nesting.deepen();
  Type type = parse_base_type(in);
  while (true) {
    type = type.with_nullable(in.accept_any({"NOT NULL", "NULL"}) != "NOT NULL");
    const std::string_view collection = in.accept_any({"ARRAY", "MULTISET"});
    if (collection.empty()) {
      return type;
    }
    nesting.deepen();
    type = collection == "ARRAY" ? Type::array(type) : Type::multiset(type);
  }
}

Name parse_time_unit(TokenCursor& in) {
  std::string_view unit = absl::StripSuffix(absl::StripPrefix(in.peek().text, "SQL_TSI_"), "S");
  if (unit == "DAYOFWEEK" || unit == "DAYOFYEAR") {
    unit = unit == "DAYOFWEEK" ? "DOW" : "DOY";
  }
  if (!in.at(Token::Kind::kWord) || !std::ranges::contains(kTimeUnits, unit)) {
    in.fail("a unit of time, such as DAY or SECOND");
  }
  const SourceSpan span = in.here();
  in.take();
  return {.text = std::string(unit), .span = span};
}

Names parse_interval_units(TokenCursor& in) {
  // In CEIL(d - INTERVAL '3' DAY TO WEEK), TO is the function's, since no interval has that range.
  const auto accept_range = [&](std::string_view first) {
    constexpr auto kRanges = std::to_array<std::string_view>(
        {"YEAR MONTH", "DAY HOUR", "DAY MINUTE", "DAY SECOND", "HOUR MINUTE", "HOUR SECOND", "MINUTE SECOND"});
    const std::string range = absl::StrCat(first, " ", absl::StripSuffix(in.peek(1).text, "S"));
    return (!in.at(")", 2) || std::ranges::contains(kRanges, range)) && in.accept("TO");
  };
  Names units;
  while (units.empty() || (units.size() == 1 && accept_range(units[0].text))) {
    units.push_back(parse_time_unit(in));
    if (in.accept("(")) {
      in.list([](TokenCursor& precisions) { return precisions.integer("a precision", 0, 10); });
      in.expect(")");
    }
  }
  return units;
}

}  // namespace millrace::sql
