#include "core/system/steady_condition.h"

#include <ctime>

namespace millrace {

SteadyCondition::SteadyCondition() {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(&condition_, &attributes);
  pthread_condattr_destroy(&attributes);
}

void SteadyCondition::wait_once(std::unique_lock<std::mutex>& lock, int64_t millis) {
  constexpr int64_t kSecond = 1'000'000'000;
  timespec until{};
  clock_gettime(CLOCK_MONOTONIC, &until);
  const int64_t nanos = until.tv_nsec + (millis % 1000 * 1'000'000);
  until.tv_sec += (millis / 1000) + (nanos / kSecond);
  until.tv_nsec = nanos % kSecond;
  pthread_cond_timedwait(&condition_, lock.mutex()->native_handle(), &until);
}

}  // namespace millrace
