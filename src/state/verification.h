#pragma once

#include <cstdint>
#include <memory>

#include "state/storage/storage.h"

namespace millrace {

// Reads every file that the last commit names, also in the workers' folders, and throws if one is damaged. Gives how
// many bytes it has read. The job may run meanwhile: a file that it no longer needs is passed over.
uint64_t verify_files(const std::shared_ptr<Storage>& root);

}  // namespace millrace
