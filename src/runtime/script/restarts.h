#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "planner/plan.h"

namespace millrace {

// Counts one job's failures against its policy.
class Restarts {
 public:
  Restarts(const RestartPolicy& policy, int64_t now) : policy_(policy), started_(now) {}

  // The delay before the next start, if this failure is to have one. `chance` is random, from -1 to 1.
  std::optional<int64_t> after_failure(int64_t now, double chance);

 private:
  RestartPolicy policy_;
  int64_t started_;
  int64_t failures_ = 0;       // Those that count.
  std::deque<int64_t> times_;  // Of those, if the policy has a window.
};

}  // namespace millrace
