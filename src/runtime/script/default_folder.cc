#include "runtime/script/default_folder.h"

#include <filesystem>

namespace millrace {

StateFolder default_state_folder(const std::string& path, const ScriptPlan& plan) {
  namespace fs = std::filesystem;
  const fs::path script = path;
  for (const JobPlan& job : plan.jobs) {
    if (!job.settings.checkpoint_directory.empty()) {
      // Flink's jobs share that folder.
      return {.path = fs::path(job.settings.checkpoint_directory) / script.stem(),
              .owner = fs::weakly_canonical(script)};
    }
  }
  // A script from a pipe or a redirection has no folder of its own.
  const bool piped = !fs::is_regular_file(script) || script.native().starts_with("/dev/stdin");
  return {.path = (piped ? fs::path() : script.parent_path()) / ".millrace" / script.stem()};
}

}  // namespace millrace
