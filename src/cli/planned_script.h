#pragma once

#include <functional>
#include <string>

#include "cli/commands.h"
#include "connectors/registry.h"
#include "planner/plan.h"
#include "runtime/script/default_folder.h"
#include "sql/source_files.h"

namespace millrace {

// Reads and plans the script at `path`, and gives the plan to `use`. Reports an Error from either step with its place
// in the script. Returns the exit status.
int with_planned_script(const std::string& path, const ScriptArguments& arguments,
                        const std::function<void(const ScriptPlan&, const ConnectorRegistry&)>& use,
                        const std::function<void(const Error&, const SourceFiles&)>& after_error = {});

// The steps of that, for the shell.
std::string read_script(const std::string& path);
RawOptions parse_settings(const std::vector<std::string>& flags);
int report(const Error& error, const SourceFiles& files);

}  // namespace millrace
