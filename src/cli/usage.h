#pragma once

#include <string>

#include "core/log.h"
#include "runtime/exit_status.h"

namespace millrace {

// Says what is wrong with the command line, and gives the exit status.
inline int refuse_usage(const std::string& problem) {
  print_diagnostic("error: " + problem + "\nRun with --help for more information.");
  return kExitUsage;
}

}  // namespace millrace
