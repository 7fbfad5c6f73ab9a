#include "connectors/postgres/sink/target.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "connectors/postgres/sql_text.h"

namespace millrace::postgres {

Target read_target(Connection& connection, const TableName& name) {
  Target target{.server = connection.server(), .table = find_table(connection, name)};
  const bool knows_row_security = target.server.is_postgres(90'500);
  // The two lowest bits of tgtype stand for FOR EACH ROW and BEFORE.
  const std::string sql = absl::StrCat(
      "SELECT c.relhasrules, ", knows_row_security ? "c.relrowsecurity" : "false",
      ", EXISTS (SELECT 1 FROM pg_catalog.pg_trigger g WHERE g.tgrelid = c.oid AND (g.tgtype::int & 3) = 3) "
      "FROM pg_catalog.pg_class c WHERE c.oid = ",
      quote_literal(target.table.sql()), "::regclass");
  for (const Row& row : connection.query(sql)) {
    target.has_rules = is_true(row[0]);
    target.has_row_security = is_true(row[1]);
    target.has_triggers = is_true(row[2]);
  }
  return target;
}

bool has_same_columns(Connection& connection, const Table& table) {
  const std::vector<Row> rows = connection.query(absl::StrCat(
      "SELECT attname, pg_catalog.format_type(atttypid, atttypmod) FROM pg_catalog.pg_attribute WHERE attrelid = ",
      quote_literal(table.sql()), "::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"));
  return std::ranges::equal(rows, table.columns, [](const Row& row, const TableColumn& column) {
    return row[0] == column.name && row[1] == column.type.name;
  });
}

}  // namespace millrace::postgres
