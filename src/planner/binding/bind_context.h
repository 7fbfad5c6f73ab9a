#pragma once

#include "connectors/registry.h"
#include "functions/function_registry.h"
#include "planner/catalog/catalog.h"
#include "planner/logical_plan.h"
#include "planner/settings/settings.h"

namespace millrace {

// What every part of the binder reads, and the plan that it adds to.
struct BindContext {
  const ConnectorRegistry& connectors;
  const FunctionRegistry& functions;
  const Catalog& catalog;
  const Settings& settings;
  LogicalPlan& plan;
};

// Runs the checks of a declaration. What cannot run yet is no fault until a job uses it.
template <typename Check>
void check_declaration(Check check) {
  try {
    check();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) {
      throw;
    }
  }
}

}  // namespace millrace
