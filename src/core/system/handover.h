#pragma once

#include <string>
#include <vector>

#include "core/references.h"

// Everyone on a machine can read a command line. So a worker on a cluster starts its job with a placeholder for each
// argument, and hands the real ones over in a private file.
namespace millrace {

inline constexpr const char* kHandoverVariable = "MILLRACE_HANDOVER";  // Names that file.

std::string encode_handover(const std::vector<std::string>& arguments, const References& references);

// If there is such a file, points `argv` at its arguments and presets its references. The command line that others see
// stays as it is. Call it before any thread starts.
void take_handover(int argc, char** argv);

}  // namespace millrace
