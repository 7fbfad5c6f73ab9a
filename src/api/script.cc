#include "api/script.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runtime/exit_status.h"
#include "sql/parser.h"

namespace millrace::api {
namespace {

sql::Statement parse_own(const std::string& text) { return sql::parse_script(text, SourceSpan::kNoFile).front(); }

bool is_job(const sql::Statement& statement) {
  const auto& body = statement.body;
  const auto* table = std::get_if<sql::CreateTable>(&body);
  return (table != nullptr && table->query) || std::holds_alternative<sql::Inserts>(body) ||
         std::holds_alternative<sql::QueryPtr>(body) || std::holds_alternative<sql::Show>(body) ||
         std::holds_alternative<sql::Explain>(body);
}

// Others, such as SET, must not bear on the sinks before them.
bool declares_table_or_view(const sql::Statement& statement) {
  return !is_job(statement) && (std::holds_alternative<sql::CreateTable>(statement.body) ||
                                std::holds_alternative<sql::CreateView>(statement.body));
}

}  // namespace

std::string sql_path(std::string_view path) {
  return absl::StrJoin(absl::StrSplit(path, '.'), ".",
                       [](std::string* out, std::string_view part) { *out += sql_name(part); });
}

Script::Script(const RawOptions& settings, const ConnectorRegistry& connectors, const FunctionRegistry& functions)
    : planner_(settings, connectors, functions) {}

std::vector<sql::Statement> Script::parse_users(std::string_view name, std::string_view text) {
  const uint32_t file = files_.add(std::string(name), std::string(text));
  return sql::parse_script(files_.text(file), file);
}

void Script::add_users(std::string_view text) {
  for (const sql::Statement& statement : parse_users("execute_sql", text)) {
    if (is_job(statement)) {
      note_job();
    }
    if (!declares_table_or_view(statement)) {
      planner_.end_set();
    }
    planner_.add(statement);
  }
}

void Script::add_users_query(const std::string& view, std::string_view text) {
  const std::vector<sql::Statement> statements = parse_users("from_query", text);
  if (statements.size() != 1 || !std::holds_alternative<sql::QueryPtr>(statements[0].body)) {
    throw_invalid("from_query takes one query; give other statements to execute_sql");
  }
  sql::Statement creation = parse_own(absl::StrCat("CREATE TEMPORARY VIEW ", view, " AS SELECT 1"));
  std::get<sql::CreateView>(creation.body).query = std::get<sql::QueryPtr>(statements[0].body);
  planner_.add(creation);
}

void Script::add_own(const std::string& statement) { planner_.add(parse_own(statement)); }

void Script::add_own_insert(const std::string& statement) {
  note_job();
  planner_.add_to_set(std::get<sql::Inserts>(parse_own(statement).body));
}

Schema Script::columns_of(const std::string& query) {
  return planner_.columns_of(*std::get<sql::QueryPtr>(parse_own(query).body));
}

JobPlan Script::plan_alone(const std::string& query) {
  return planner_.plan_aside(std::get<sql::QueryPtr>(parse_own(query).body));
}

// After a crash in a second run, the program would start over and write the rows of the first again.
void Script::note_job() {
  if (finished_) {
    throw_invalid("execute() has run already; add every INSERT and sink before it, and read with from_query after it");
  }
  has_jobs_ = true;
}

ScriptPlan Script::finish() {
  note_job();
  finished_ = true;
  has_jobs_ = false;
  planner_.end_set();
  return planner_.finish();
}

v1::JobError Script::to_job_error(const Error& error) const {
  return v1::JobError(std::string(absl::StripPrefix(files_.render(error), "error: ")), exit_status_of(error));
}

}  // namespace millrace::api
