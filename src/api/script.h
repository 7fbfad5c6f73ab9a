#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/registry.h"
#include "core/text/sql_quoting.h"
#include "functions/function_registry.h"
#include "millrace/settings.h"
#include "planner/session.h"
#include "sql/source_files.h"

namespace millrace::api {

// Text as a path of SQL names, with dots between them.
std::string sql_path(std::string_view path);

// The statements of a program, planned as they come: those that it gives as SQL, and those that stand for its streams.
// Only the first kind is shown in messages.
class Script {
 public:
  Script(const RawOptions& settings, const ConnectorRegistry& connectors, const FunctionRegistry& functions);

  void add_users(std::string_view text);
  // Makes a temporary view of one query.
  void add_users_query(const std::string& view, std::string_view text);

  void add_own(const std::string& statement);
  // Those with only new tables and views between them form a statement set, and so share sources and steps.
  void add_own_insert(const std::string& statement);
  Schema columns_of(const std::string& query);
  JobPlan plan_alone(const std::string& query);

  // Whether there are jobs that finish() has not given.
  bool has_jobs() const { return has_jobs_; }
  ScriptPlan finish();

  // As the program gets it: with its place in the SQL.
  v1::JobError to_job_error(const Error& error) const;

 private:
  std::vector<sql::Statement> parse_users(std::string_view name, std::string_view text);
  void note_job();

  SourceFiles files_;
  PlanningSession planner_;
  bool has_jobs_ = false;
  bool finished_ = false;
};

}  // namespace millrace::api
