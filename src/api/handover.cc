#include "core/system/handover.h"

namespace {

// The C library calls this before a job program's main(), with the array that main() will get.
[[gnu::constructor]] void take_arguments(int argc, char** argv) { millrace::take_handover(argc, argv); }

}  // namespace
