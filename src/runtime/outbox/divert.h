#pragma once

#include <cstdint>
#include <string>

#include "state/checkpoint_store.h"

namespace millrace {

// Moves a sink's first delivery, or with `all` its whole outbox, into a new file of JSON lines. The file is durable
// before the commit that drops the rows. `sink` may be empty if only one has rows. Returns how many it moved.
uint64_t divert(CheckpointStore& store, const std::string& sink, bool all, const std::string& path);

}  // namespace millrace
