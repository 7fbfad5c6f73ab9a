#include "connectors/postgres/sink/refusal.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "connectors/postgres/sql_text.h"

namespace millrace::postgres {

bool blames_a_row(const ServerError& error, const Target& target) {
  // A trigger may raise any code, so these list the classes that are not about data.
  constexpr auto kOtherClasses = std::to_array<std::string_view>(
      {"08", "0A", "25", "28", "3D", "3F", "40", "42", "53", "55", "57", "58", "F0", "XX"});
  constexpr auto kGaussClasses =
      std::to_array<std::string_view>({"29", "59", "CG", "D0", "DB", "LL", "OP", "RB", "SE", "SP", "SR", "TS", "U0"});
  const std::string_view state_class = std::string_view(error.sqlstate()).substr(0, 2);
  if (!target.server.is_postgres() && std::ranges::contains(kGaussClasses, state_class)) {
    return false;
  }
  return !std::ranges::contains(kOtherClasses, state_class) || (is_denial(error) && target.has_row_security);
}

std::string find_refused_column(Connection& connection, const ServerError& error, const Table& table,
                                const MappedColumns& columns) {
  const Diagnostics& diagnostics = error.diagnostics();
  std::string stored = diagnostics.column;
  if (stored.empty() && !diagnostics.constraint.empty()) {
    const std::vector<Row> rows = connection.query(absl::StrCat(
        "SELECT a.attname FROM pg_catalog.pg_constraint c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.conrelid "
        "AND a.attnum = ANY (c.conkey) WHERE c.conrelid = ",
        quote_literal(table.sql()), "::regclass AND c.conname = ", quote_literal(diagnostics.constraint)));
    stored = rows.size() == 1 ? rows[0][0].value_or("") : "";
  }
  const auto found = std::ranges::find_if(columns, [&](const auto& column) { return column.stored.name == stored; });
  return found == columns.end() ? stored : found->declared.name;
}

}  // namespace millrace::postgres
