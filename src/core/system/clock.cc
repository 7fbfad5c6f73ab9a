#include "core/system/clock.h"

#include <chrono>
#include <mutex>

#include "core/system/steady_condition.h"

namespace millrace {
namespace {

template <typename Clock>
int64_t millis_of() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now().time_since_epoch()).count();
}

}  // namespace

int64_t monotonic_millis() { return millis_of<std::chrono::steady_clock>(); }

int64_t wall_millis() { return millis_of<std::chrono::system_clock>(); }

bool sleep_millis(int64_t millis, const std::stop_token& stop) {
  std::mutex mutex;
  SteadyCondition stopped;
  const std::stop_callback wake(stop, [&] {
    const std::scoped_lock lock(mutex);
    stopped.notify_all();
  });
  std::unique_lock lock(mutex);
  return !stopped.wait_for(lock, millis, [&] { return stop.stop_requested(); });
}

}  // namespace millrace
