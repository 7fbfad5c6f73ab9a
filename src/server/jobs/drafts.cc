#include "server/jobs/drafts.h"

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/system/clock.h"
#include "nlohmann/json.hpp"
#include "server/api/description.h"
#include "server/api/refusal.h"
#include "server/sql/passwords.h"

namespace millrace::server {
namespace {

void require_free_name(Database& database, const Json& application, const std::string& name, int64_t own_id) {
  if (!database.all("SELECT 1 FROM jobs WHERE application = ? AND name = ? AND id != ?", {application, name, own_id})
           .empty()) {
    refuse_conflict(absl::StrCat("there is already a job named ", quote(name)));
  }
}

}  // namespace

Json job_row(Database& database, int64_t job) {
  Json row = database.one(
      "SELECT id, application, name, description, kind, revision, version, draft_changed, state, started_version, "
      "started_at, placement, take_over, next_start, error FROM jobs WHERE id = ?",
      {job});
  if (row.is_null()) {
    refuse_missing(absl::StrCat("job ", job));
  }
  return row;
}

Json read_script(Store& store, const Json& job, int64_t version) {
  Json script = version == 0
                    ? store.database().one("SELECT kind, settings, sealed FROM jobs WHERE id = ?", {job.at("id")})
                    : store.database().one("SELECT kind, settings, sealed FROM versions WHERE job = ? AND number = ?",
                                           {job.at("id"), version});
  if (script.is_null()) {
    refuse_missing(absl::StrCat("version ", version, " of this job"));
  }
  script["sql"] = store.open(script, job.at("application"));
  script.erase("sealed");
  return script;
}

int64_t create_job(Store& store, const Json& fields, const std::string& user) {
  Database& database = store.database();
  const std::string application = fields.at("application");
  Database::Transaction transaction(database);
  require_free_name(database, application, fields.at("name"), 0);
  const Json row = database.one(
      "INSERT INTO jobs (application, name, description, kind, settings, created_at, updated_at, updated_by, sealed) "
      "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7, ?8) RETURNING id",
      {application, fields.at("name"), fields.value("description", ""), fields.value("kind", "stream"),
       fields.value("settings", defaults_of("Settings")), wall_millis(), user,
       store.seal(fields.value("sql", ""), application)});
  transaction.commit();
  return row.at("id");
}

std::vector<std::string> saved_texts(Store& store, const Json& job) {
  std::vector<std::string> texts;
  texts.push_back(read_script(store, job, 0).at("sql"));
  if (const int64_t version = job.at("version"); version > 0) {
    texts.push_back(read_script(store, job, version).at("sql"));
  }
  return texts;
}

std::vector<std::string> save_draft(Store& store, int64_t id, const Json& fields, const std::string& user) {
  Database& database = store.database();
  Database::Transaction transaction(database);
  const Json job = job_row(database, id);
  if (fields.value("revision", job.at("revision")) != job.at("revision")) {
    refuse_conflict("someone else has saved this job since you opened it; load it again");
  }
  const std::string name = fields.value("name", job.at("name"));
  require_free_name(database, job.at("application"), name, id);
  Json script = read_script(store, job, 0);
  RestoredSql restored = fields.contains("sql") ? restore_passwords(fields.value("sql", ""), saved_texts(store, job))
                                                : RestoredSql{.sql = script.at("sql")};
  script = {{"sql", restored.sql},
            {"kind", fields.value("kind", script.at("kind"))},
            {"settings", fields.value("settings", script.at("settings"))}};
  const bool changed = job.at("version") == 0 || script != read_script(store, job, job.at("version"));
  database.run(
      "UPDATE jobs SET name = ?, description = ?, kind = ?, settings = ?, sealed = ?, draft_changed = ?, "
      "revision = revision + 1, updated_at = ?, updated_by = ? WHERE id = ?",
      {name, fields.value("description", job.at("description")), script.at("kind"), script.at("settings"),
       store.seal(restored.sql, job.at("application")), changed, wall_millis(), user, id});
  transaction.commit();
  return std::move(restored.warnings);
}

int64_t keep_version(Store& store, int64_t id, const std::string& note, const std::string& user) {
  Database& database = store.database();
  Database::Transaction transaction(database);
  database.run("UPDATE jobs SET version = version + 1, draft_changed = 0 WHERE id = ?", {id});
  database.run("INSERT INTO versions SELECT id, version, ?, kind, settings, ?, ?, sealed FROM jobs WHERE id = ?",
               {note, wall_millis(), user, id});
  const int64_t number = job_row(database, id).at("version");
  transaction.commit();
  return number;
}

}  // namespace millrace::server
