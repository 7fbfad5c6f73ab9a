#pragma once

#include <cstdint>
#include <stop_token>

namespace millrace {

// Milliseconds that never go back, from an arbitrary start.
int64_t monotonic_millis();
// Milliseconds since 1970.
int64_t wall_millis();

// Returns false, early, if `stop` is requested.
bool sleep_millis(int64_t millis, const std::stop_token& stop);

}  // namespace millrace
