// Saved connections and tables, and their export and import together with jobs.
#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/format_value.h"
#include "core/system/clock.h"
#include "server/jobs/drafts.h"
#include "server/routes/call.h"
#include "server/sql/connections.h"
#include "server/sql/passwords.h"

namespace millrace::server {
namespace {

// All of the application's, for a null name.
Json rows_of(Call& call, std::string_view table, const Json& name) {
  // With an OR in the statement, SQLite would not look the name up in its index.
  Json rows = call.database.all(absl::StrCat("SELECT * FROM ", table, " WHERE application = ? AND ",
                                             name.is_null() ? "? IS NULL" : "name = ?", " ORDER BY name"),
                                {call.application, name});
  for (Json& row : rows) {
    row.erase("application");
  }
  return rows;
}

ConnectionOptions options_in(const Call& call, const Json& row) {
  return Json::parse(call.store.open(row, call.application));
}

Json shown_connections(Call& call, const Json& name) {
  Json rows = rows_of(call, "connections", name);
  for (Json& row : rows) {
    row["options"] = hide_passwords(options_in(call, row));
    row.erase("sealed");
  }
  return rows;
}

Json shown_tables(Call& call, const Json& name) {
  Json rows = rows_of(call, "saved_tables", name);
  for (Json& row : rows) {
    row["sql"] = hide_passwords(call.store.open(row, call.application));
    row.erase("sealed");
  }
  return rows;
}

// Of saved passwords that are dropped.
using Warnings = std::vector<std::string>;

Warnings put_connection(Call& call, const std::string& name, const Json& fields) {
  const std::string kind = fields.at("kind");
  const auto [options, warnings] = completed_options(call, name, fields);
  check_connection(kind, options);
  call.database.run("INSERT OR REPLACE INTO connections VALUES (?, ?, ?, ?, ?, ?)",
                    {call.application, name, kind, wall_millis(), call.caller.user,
                     call.store.seal(Json(options).dump(), call.application)});
  return warnings;
}

Warnings put_table(Call& call, const std::string& name, const Json& fields) {
  std::vector<std::string> stored;
  for (const Json& row : rows_of(call, "saved_tables", name)) {
    // The connection gives the host, so with another the passwords would go elsewhere.
    if (row.value("connection", "") == fields.value("connection", "")) {
      stored.push_back(call.store.open(row, call.application));
    }
  }
  const auto [sql, warnings] = restore_passwords(fields.value("sql", ""), stored);
  check_saved_table(name, sql);
  const Json connection = fields.value("connection", Json());
  if (!connection.is_null() && rows_of(call, "connections", connection).empty()) {
    refuse_invalid("there is no connection " + quote(connection.get<std::string>()), "connection");
  }
  call.database.run(
      "INSERT OR REPLACE INTO saved_tables VALUES (?, ?, ?, ?, ?, ?)",
      {call.application, name, connection, wall_millis(), call.caller.user, call.store.seal(sql, call.application)});
  return warnings;
}

template <auto put, auto show>
Json save(Call& call) {
  Database::Transaction transaction(call.database);
  const Warnings warnings = put(call, call.parameters.at("name"), call.body);
  Json saved = show(call, call.parameters.at("name")).at(0);
  transaction.commit();
  if (!warnings.empty()) {
    saved["warnings"] = warnings;
  }
  return saved;
}

Json delete_connection(Call& call) {
  Database::Transaction transaction(call.database);
  const Json table = call.database.one("SELECT name FROM saved_tables WHERE application = ? AND connection = ?",
                                       {call.application, call.parameters.at("name")});
  if (!table.is_null()) {
    refuse_conflict(absl::StrCat("the saved table ", quote(table.value("name", "")), " uses this connection"));
  }
  delete_named(call, "connections", "connection");
  transaction.commit();
  return {};
}

Json delete_table(Call& call) {
  delete_named(call, "saved_tables", "saved table");
  return {};
}

Json without_history(Json rows) {
  for (Json& row : rows) {
    row.erase("updated_at");
    row.erase("updated_by");
  }
  return rows;
}

Json export_jobs(Call& call) {
  Json jobs = Json::array();
  for (const Json& job : job_summaries(call)) {
    Json script = read_script(call.store, job, 0);
    script.update({{"name", job.at("name")},
                   {"description", job.at("description")},
                   {"sql", hide_passwords(script.value("sql", ""))}});
    jobs.push_back(std::move(script));
  }
  return {{"millrace_export", 1},
          {"jobs", jobs},
          {"tables", without_history(shown_tables(call, nullptr))},
          {"connections", without_history(shown_connections(call, nullptr))}};
}

Warnings put_job(Call& call, const std::string& /*name*/, const Json& fields) {
  Json job = fields;
  job["application"] = call.application;
  create_job(call.store, job, call.caller.user);
  return {};
}

// All or nothing.
Json import_jobs(Call& call) {
  Json result = {{"created", Json::array()}, {"skipped", Json::array()}};
  const auto take = [&](const std::string& noun, std::string_view table, decltype(&put_job) put) {
    for (const Json& fields : call.body.value(noun + "s", Json::array())) {
      const std::string name = fields.at("name");
      const bool is_free = rows_of(call, table, name).empty();
      try {
        if (is_free) {
          put(call, name, fields);
        }
      } catch (const Error& error) {
        throw Error(error.kind(), absl::StrCat(noun, " ", quote(name), ": ", error.what()));
      }
      result[is_free ? "created" : "skipped"].push_back(absl::StrCat(noun, " ", name));
    }
  };
  Database::Transaction transaction(call.database);
  take("connection", "connections", put_connection);
  take("table", "saved_tables", put_table);
  take("job", "jobs", put_job);
  transaction.commit();
  return result;
}

}  // namespace

CompletedOptions completed_options(Call& call, const std::string& name, const Json& fields) {
  const ConnectionOptions options = fields.at("options");
  const Json rows = rows_of(call, "connections", name);
  if (rows.empty() || rows[0].at("kind") != fields.at("kind")) {
    return {.options = options};
  }
  const ConnectionOptions stored = options_in(call, rows[0]);
  const ConnectionOptions restored = restore_passwords(options, stored);
  return {.options = restored, .warnings = dropped_passwords(restored, stored)};
}

Handlers saved_routes() {
  return {{"listConnections", [](Call& call) { return shown_connections(call, nullptr); }},
          {"saveConnection", save<put_connection, shown_connections>},
          {"deleteConnection", delete_connection},
          {"listTables", [](Call& call) { return shown_tables(call, nullptr); }},
          {"saveTable", save<put_table, shown_tables>},
          {"deleteTable", delete_table},
          {"exportJobs", export_jobs},
          {"importJobs", import_jobs}};
}

}  // namespace millrace::server
