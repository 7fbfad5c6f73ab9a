#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include "core/share.h"
#include "runtime/display/results.h"
#include "runtime/progress.h"

namespace millrace {

// The environment's stand-ins for --worker and --state-dir.
inline constexpr const char* kWorkerVariable = "MILLRACE_WORKER";
inline constexpr const char* kStateFolderVariable = "MILLRACE_STATE_DIR";

class JobObserver;

struct RunOptions {
  static constexpr int64_t kPatienceMillis = 30'000;

  std::string state_folder;  // A path, or a URL of HDFS or S3.
  // The script's path, if a script of the same name elsewhere would choose this folder too. While that file exists, no
  // other may use the folder.
  std::string owner;
  bool fresh = false;
  bool drop_state = false;  // Of the keyed steps that the script has lost or changed.
  bool take_over = false;
  // The process exits after the script, which spares freeing its state entry by entry.
  bool ends_process = false;
  std::optional<int> parallelism;  // Overrides the script's.
  // Set for one of the processes that share the state folder and divide the job. It fences an older one of its number,
  // and leaves a finished job finished.
  std::optional<Share> worker;
  OutputStyle output = OutputStyle::kTable;
  // Asks the job to commit, deliver and end.
  std::stop_token stop;
  // After a stop or an error, how long a target may take nothing before the job ends without it.
  int64_t patience_millis = kPatienceMillis;
  // Called a few times a second, on the thread that runs the script.
  std::function<void(const Progress&)> on_progress;
  JobObserver* observer = nullptr;
};

}  // namespace millrace
