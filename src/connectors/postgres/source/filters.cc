#include "connectors/postgres/source/filters.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "connectors/postgres/source/row_reader.h"
#include "connectors/postgres/sql_text.h"
#include "connectors/postgres/value_text.h"

namespace millrace::postgres {
namespace {

using Kind = Predicate::Kind;

constexpr int kDefaultFractionDigits = 6;

bool is_ordering(Kind kind) { return kind >= Kind::kLess && kind <= Kind::kGreaterOrEqual; }

bool text_agrees(Kind test, const TableColumn& column, const ServerInfo& server) {
  if (!is_varying_text(column.type.kind)) {
    return false;  // CHAR ignores trailing blanks.
  }
  const bool asks_for_equal = test == Kind::kEqual || test == Kind::kIn;
  if (!server.is_postgres()) {
    return asks_for_equal;  // GaussDB's modes may ignore case or blanks, which only adds rows to these two.
  }
  // Other encodings order and count characters in their own way.
  return column.exact_equality && (asks_for_equal || server.encoding == "UTF8");
}

bool time_agrees(Kind test, const Type& declared, const ColumnType& stored) {
  // Cutting a fraction never takes a value across a bound that has no more digits.
  return stored.precision().value_or(kDefaultFractionDigits) <= declared.precision() || test == Kind::kLess ||
         test == Kind::kGreaterOrEqual;
}

// Whether the server's value compares as the job's does. Floats do not: they differ on NaN and on rounding.
bool agrees(Kind test, const Type& declared, const TableColumn& column, const ServerInfo& server) {
  const ColumnType& stored = column.type;
  if (stored.is_array) {
    return false;
  }
  if (declared.is_text()) {
    return text_agrees(test, column, server);
  }
  if (declared.is_integer()) {
    return is_integer(stored.kind) || stored.kind == TypeKind::kNumeric;
  }
  switch (declared.id()) {
    case TypeId::kBoolean:
      return stored.kind == TypeKind::kBool;
    case TypeId::kDecimal:
      return is_integer(stored.kind) ||
             (stored.kind == TypeKind::kNumeric && stored.precision() && stored.scale() <= declared.scale());
    case TypeId::kDate:
      return stored.kind == TypeKind::kDate || stored.kind == TypeKind::kTimestamp;
    case TypeId::kTime:
      return stored.kind == TypeKind::kTime && time_agrees(test, declared, stored);
    case TypeId::kTimestamp:
      return stored.kind == TypeKind::kTimestamp && time_agrees(test, declared, stored);
    case TypeId::kTimestampLtz:
      return stored.kind == TypeKind::kTimestampTz && time_agrees(test, declared, stored);
    default:
      return false;
  }
}

bool can_send(const std::string& text, const ServerInfo& server) {
  const bool converts =
      server.encoding == "UTF8" || server.encoding == "SQL_ASCII" || std::ranges::all_of(text, absl::ascii_isascii);
  return converts && !(server.oracle_mode && text.empty());
}

std::optional<std::string> render(const Predicate& test, const TableSpec& spec, const Table& table,
                                  const ServerInfo& server) {
  const Field& field = spec.columns[test.column];
  const TableColumn& column = readable_column(table, field);
  if (test.kind == Kind::kIsNull || test.kind == Kind::kIsNotNull) {
    // A composite value counts as NULL when its fields are.
    return column.type.kind == TypeKind::kOther ? std::nullopt
                                                : std::optional(jdbc::spell_test(test.kind, column_sql(column), {}));
  }
  if (!agrees(test.kind, field.type, column, server)) {
    return std::nullopt;
  }
  std::vector<std::string> literals;
  for (size_t row = 0; row < test.literals->size(); ++row) {
    const std::optional<std::string> text = comparable_text(*test.literals, row, column.type.kind, spec.zone);
    if (!text || !can_send(*text, server)) {
      return std::nullopt;
    }
    // A quoted number would have to fit the column's type.
    literals.push_back(field.type.is_numeric() ? *text : quote_literal(*text));
  }
  const bool by_code_points = field.type.is_text() && is_ordering(test.kind);
  return jdbc::spell_test(test.kind, column_sql(column) + (by_code_points ? " COLLATE \"C\"" : ""), literals);
}

}  // namespace

jdbc::FilterSql translate_filters(const SourceSpec& spec, const Table& table, const ServerInfo& server) {
  bool maybe_loose = false;
  jdbc::FilterSql sql = jdbc::render_filters(spec.filters, [&](const Predicate& test) {
    maybe_loose |= !server.is_postgres() && spec.table.columns[test.column].type.is_text();
    return render(test, spec.table, table, server);
  });
  sql.exact &= !maybe_loose;
  return sql;
}

}  // namespace millrace::postgres
