#pragma once

#include <memory>

#include "connectors/registry.h"
#include "planner/binding/bind_context.h"
#include "planner/plan.h"
#include "sql/syntax.h"

namespace millrace {

// Whether a LIMIT stands between the last node and every table.
bool ends_at_limit(const std::vector<PlanNode>& nodes);

// Plans statements one at a time, and keeps what they declare. The registries outlive it.
class PlanningSession {
 public:
  PlanningSession(const RawOptions& settings, const ConnectorRegistry& connectors, const FunctionRegistry& functions);
  PlanningSession(const PlanningSession&) = delete;
  PlanningSession& operator=(const PlanningSession&) = delete;
  ~PlanningSession();

  // Gives the statement's job, if it has one. If it throws, the statement has changed nothing.
  ScriptPlan plan(const sql::Statement& statement);

  // In place of plan(), these gather statements into one script, and give its plan once.
  void add(const sql::Statement& statement);
  // Builds a statement set piece by piece. Each piece is checked at once, and its names keep the meaning they have now.
  void add_to_set(const sql::Inserts& inserts);
  void end_set();
  ScriptPlan finish();
  // These see the tables and settings so far, and add nothing to that script.
  Schema columns_of(const sql::Query& query);
  JobPlan plan_aside(const sql::QueryPtr& query);

  // What has been declared so far.
  const BindContext& context() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace
