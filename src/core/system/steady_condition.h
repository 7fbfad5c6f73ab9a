#pragma once

#include <pthread.h>

#include <cstdint>
#include <mutex>

#include "core/system/clock.h"

namespace millrace {

// A condition variable whose timeouts ignore the wall clock. Built for glibc before 2.30, std::condition_variable
// waits an hour longer if the clock is set back by an hour.
class SteadyCondition {
 public:
  SteadyCondition();
  SteadyCondition(const SteadyCondition&) = delete;
  SteadyCondition& operator=(const SteadyCondition&) = delete;
  ~SteadyCondition() { pthread_cond_destroy(&condition_); }

  void notify_all() { pthread_cond_broadcast(&condition_); }

  // Says whether `ready` came true in time.
  template <typename Ready>
  bool wait_for(std::unique_lock<std::mutex>& lock, int64_t millis, Ready ready) {
    for (const int64_t start = monotonic_millis(); !ready();) {
      const int64_t passed = monotonic_millis() - start;
      if (passed >= millis) {
        return false;
      }
      wait_once(lock, millis - passed);
    }
    return true;
  }

 private:
  void wait_once(std::unique_lock<std::mutex>& lock, int64_t millis);

  pthread_cond_t condition_{};
};

}  // namespace millrace
