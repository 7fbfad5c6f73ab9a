#pragma once

#include <string>

#include "planner/plan.h"

namespace millrace {

struct StateFolder {
  std::string path;
  std::string owner;  // See RunOptions.
};
// Where the script or program at `path` keeps its state without --state-dir.
StateFolder default_state_folder(const std::string& path, const ScriptPlan& plan);

}  // namespace millrace
