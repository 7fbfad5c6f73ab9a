#include "connectors/postgres/sink/progress.h"

#include <xxhash.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "connectors/postgres/sql_text.h"
#include "core/calendar.h"
#include "core/system/clock.h"

namespace millrace::postgres {
namespace {

constexpr int kKeptDays = 30;
constexpr std::string_view kUniqueViolation = "23505";
constexpr std::string_view kDuplicateTable = "42P07";
constexpr std::string_view kDuplicateType = "42710";

struct Rights {
  std::string role;
  bool may_create = false;
  bool exists = false;
  bool may_write = false;
  bool may_delete = false;
};

Rights read_rights(Connection& connection, const std::string& schema) {
  const std::vector<Row> rows = connection.query(absl::StrCat(
      "SELECT current_user, has_schema_privilege(n.oid, 'CREATE'), c.oid IS NOT NULL, "
      "has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'INSERT') AND "
      "has_table_privilege(c.oid, 'UPDATE'), has_table_privilege(c.oid, 'DELETE') FROM pg_catalog.pg_namespace n "
      "LEFT JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = 'millrace_progress' WHERE n.nspname "
      "= ",
      quote_literal(schema)));
  if (rows.empty()) {
    throw_outage(absl::StrCat("schema ", schema, " is being replaced"));
  }
  const Row& row = rows[0];
  return {.role = row[0].value_or(""),
          .may_create = is_true(row[1]),
          .exists = is_true(row[2]),
          .may_write = is_true(row[3]),
          .may_delete = is_true(row[4])};
}

void create(Connection& connection, const std::string& table) {
  try {
    connection.execute(
        absl::StrCat("CREATE TABLE ", table,
                     " (series text PRIMARY KEY, delivery bigint NOT NULL, written_at timestamptz NOT NULL)"));
  } catch (const ServerError& error) {
    const std::string& state = error.sqlstate();
    if (state != kDuplicateTable && state != kDuplicateType && state != kUniqueViolation) {  // Another job was faster.
      throw;
    }
  }
}

}  // namespace

ProgressTable ProgressTable::open(Connection& connection, const Target& target, bool may_create) {
  const std::string schema = quote_identifier(target.table.schema);
  ProgressTable table;
  table.sql_ = schema + ".millrace_progress";
  Rights rights = read_rights(connection, target.table.schema);
  if (!rights.exists && rights.may_create && may_create) {
    create(connection, table.sql_);
    rights = read_rights(connection, target.table.schema);
  }
  const std::string role = quote_identifier(rights.role);
  if (rights.exists && !rights.may_write) {
    table.remedy_ = absl::StrCat("GRANT SELECT, INSERT, UPDATE, DELETE ON ", table.sql_, " TO ", role);
  } else if (!rights.exists && !rights.may_create) {
    table.remedy_ = absl::StrCat("GRANT CREATE ON SCHEMA ", schema, " TO ", role);
  }
  table.may_delete_ = table.usable() && rights.may_delete;
  if (table.may_delete_ && may_create) {
    connection.execute(
        absl::StrCat("DELETE FROM ", table.sql_, " WHERE written_at < now() - interval '", kKeptDays, " days'"));
  }
  return table;
}

bool ProgressTable::claim(Connection& connection, const Delivery& delivery) const {
  const auto run = [&](std::string_view sql) {
    return connection.execute(absl::Substitute(sql, sql_, quote_literal(delivery.series), delivery.number)) > 0;
  };
  if (run("UPDATE $0 SET delivery = $2, written_at = now() WHERE series = $1 AND delivery < $2")) {
    return true;
  }
  if (run("SELECT 1 FROM $0 WHERE series = $1 AND delivery >= $2")) {
    return false;
  }
  try {
    run("INSERT INTO $0 (series, delivery, written_at) VALUES ($1, $2, now())");
  } catch (const ServerError& error) {
    if (error.sqlstate() == kUniqueViolation) {
      throw_outage("another attempt has just stored the same rows");
    }
    throw;
  }
  return true;
}

bool ProgressTable::may_have_forgotten(const Delivery& delivery) {
  return wall_millis() - delivery.sealed_at_millis > kKeptDays * kSecondsPerDay * 1000;
}

void ProgressTable::forget(Connection& connection, const std::string& series) const {
  if (may_delete_) {
    connection.execute(absl::StrCat("DELETE FROM ", sql_, " WHERE series = ", quote_literal(series)));
  }
}

// Every attempt holds an advisory lock, by which a later one finds it. Only PostgreSQL lets a role end its own
// sessions.
std::string end_earlier_attempts_sql(const ServerInfo& server, const Delivery& delivery) {
  if (!server.is_postgres()) {
    return "";
  }
  const uint64_t lock = XXH3_64bits(delivery.series.data(), delivery.series.size()) >> 1;
  std::string sql;
  if (delivery.maybe_sent) {
    sql = absl::StrCat(
        "SELECT pg_terminate_backend(l.pid) FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_stat_activity a USING (pid) "
        "WHERE l.locktype = 'advisory' AND l.objsubid = 1 AND l.classid::int8 = ",
        lock >> 32, " AND l.objid::int8 = ", lock & UINT32_MAX,
        " AND a.usename = current_user AND a.datname = current_database(); ");
  }
  return absl::StrCat(sql, "SELECT pg_advisory_xact_lock(", lock, "); ");
}

}  // namespace millrace::postgres
