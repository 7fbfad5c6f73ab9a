#include "cli/planned_script.h"

#include <fcntl.h>

#include "core/log.h"
#include "core/system/file.h"
#include "functions/function_registry.h"
#include "planner/planner.h"

namespace millrace {
namespace {

// Above SourceFiles' own limit, which words the refusal; this one only ends the reading of an endless file.
constexpr size_t kMostBytesRead = size_t{64} << 20;

}  // namespace

std::string read_script(const std::string& path) { return File(path, O_RDONLY).read_rest(kMostBytesRead); }

int report(const Error& error, const SourceFiles& files) {
  show_status("");
  print_diagnostic(files.render(error));
  return exit_status_of(error);
}

RawOptions parse_settings(const std::vector<std::string>& flags) {
  RawOptions settings;
  for (const std::string& flag : flags) {
    const size_t equals = flag.find('=');
    settings.push_back({.key = flag.substr(0, equals), .value = flag.substr(equals + 1)});
  }
  return settings;
}

int with_planned_script(const std::string& path, const ScriptArguments& arguments,
                        const std::function<void(const ScriptPlan&, const ConnectorRegistry&)>& use,
                        const std::function<void(const Error&, const SourceFiles&)>& after_error) {
  std::vector<std::string> paths = arguments.shared_scripts;
  paths.push_back(path);
  SourceFiles files;
  try {
    for (const std::string& each : paths) {
      files.add(each, read_script(each));
    }
    const ConnectorRegistry connectors = builtin_connectors();
    const FunctionRegistry functions = builtin_functions();
    const ScriptPlan plan = plan_script(files, parse_settings(arguments.settings), connectors, functions);
    if (plan.jobs.empty()) {
      log_warning(path + " has no INSERT or SELECT, so there is nothing to run");
    }
    use(plan, connectors);
    return 0;
  } catch (const Error& error) {
    const int status = report(error, files);
    if (after_error) {
      after_error(error, files);
    }
    return status;
  }
}

}  // namespace millrace
