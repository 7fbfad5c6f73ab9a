#pragma once

#include "connectors/registry.h"
#include "planner/plan.h"
#include "runtime/run_options.h"

namespace millrace {

// Runs a script's jobs in turn, from where the last run on the same state folder left off. Returns when the last job
// ends or the script is stopped; throws an Error when a job fails.
void run_script(const ScriptPlan& script, const ConnectorRegistry& connectors, const RunOptions& options);

// Throws an Error of kind kUnsupported if the script needs all its rows in one process.
void require_divisible(const ScriptPlan& script);

inline constexpr const char* kFreshWithWorkers =
    "--fresh cannot be given to one of several workers, since each start would discard the work of the others; stop "
    "them, and run `millrace state discard` once";

}  // namespace millrace
