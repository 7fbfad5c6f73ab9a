#include <utility>

#include "absl/strings/str_cat.h"

#include "sql/grammar/grammar.h"

// SHOW and DESCRIBE.
namespace millrace::sql {
namespace {

using Kind = Show::Kind;

enum class Clauses : uint8_t { kNone, kName, kPattern, kPlaceAndPattern };

struct Form {
  std::string_view words;
  Kind kind;
  Clauses clauses = Clauses::kNone;
};

constexpr Form kForms[] = {
    {"CATALOGS", Kind::kCatalogs, Clauses::kPattern},
    {"CURRENT CATALOG", Kind::kCurrentCatalog},
    {"DATABASES", Kind::kDatabases, Clauses::kPlaceAndPattern},
    {"CURRENT DATABASE", Kind::kCurrentDatabase},
    {"TABLES", Kind::kTables, Clauses::kPlaceAndPattern},
    {"VIEWS", Kind::kViews, Clauses::kPlaceAndPattern},
    {"COLUMNS", Kind::kColumns, Clauses::kPlaceAndPattern},
    {"FUNCTIONS", Kind::kFunctions, Clauses::kPlaceAndPattern},
    {"USER FUNCTIONS", Kind::kUserFunctions, Clauses::kPlaceAndPattern},
    {"PROCEDURES", Kind::kProcedures, Clauses::kPlaceAndPattern},
    {"MODELS", Kind::kModels, Clauses::kPlaceAndPattern},
    {"MATERIALIZED TABLES", Kind::kMaterializedTables, Clauses::kPlaceAndPattern},
    {"MODULES", Kind::kModules},
    {"FULL MODULES", Kind::kFullModules},
    {"JARS", Kind::kJars},
    {"CREATE TABLE", Kind::kCreateTable, Clauses::kName},
    {"CREATE VIEW", Kind::kCreateView, Clauses::kName},
    {"CREATE CATALOG", Kind::kCreateCatalog, Clauses::kName},
};

std::optional<NamePattern> parse_pattern(TokenCursor& in) {
  const std::string_view words = in.accept_any({"LIKE", "ILIKE", "NOT LIKE", "NOT ILIKE"});
  if (words.empty()) {
    return std::nullopt;
  }
  return NamePattern{.text = in.string("a pattern").text,
                     .negated = words.starts_with("NOT"),
                     .ignores_case = words.ends_with("ILIKE")};
}

Show parse_clauses(TokenCursor& in, const Form& form) {
  Show show{.kind = form.kind};
  if (form.kind == Kind::kColumns) {
    in.expect_any({"FROM", "IN"});
  }
  if (form.kind == Kind::kColumns || form.clauses == Clauses::kName ||
      (form.clauses == Clauses::kPlaceAndPattern && !in.accept_any({"FROM", "IN"}).empty())) {
    show.path = in.path("a name");
  }
  if (form.clauses >= Clauses::kPattern) {
    show.pattern = parse_pattern(in);
  }
  return show;
}

}  // namespace

Show parse_show(TokenCursor& in) {
  for (const Form& form : kForms) {
    if (in.accept(form.words)) {
      return parse_clauses(in, form);
    }
  }
  in.fail("what to show, such as TABLES, VIEWS, DATABASES, FUNCTIONS, COLUMNS FROM or CREATE TABLE");
}

Show parse_describe(TokenCursor& in) {
  // These words may also be a table's name.
  const auto accept_word = [&](std::string_view word) { return in.at_name(1) && in.accept(word); };
  Show show{.kind = Kind::kColumns};
  if (accept_word("CATALOG")) {
    show.kind = Kind::kCatalog;
  } else if (accept_word("FUNCTION")) {
    show.kind = Kind::kFunction;
  } else {
    accept_word("TABLE");
  }
  show.extended = accept_word("EXTENDED");
  show.path = in.path("a name");
  return show;
}

}  // namespace millrace::sql
