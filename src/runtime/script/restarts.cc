#include "runtime/script/restarts.h"

#include <algorithm>
#include <cmath>

namespace millrace {
namespace {

constexpr int64_t kYearMillis = int64_t{365} * 24 * 3600 * 1000;  // Keeps the sums of times in range.

}  // namespace

std::optional<int64_t> Restarts::after_failure(int64_t now, double chance) {
  if (now - started_ >= policy_.healthy_millis) {
    failures_ = 0;
    times_.clear();
  }
  for (; !times_.empty() && now - times_.front() > policy_.window_millis; times_.pop_front()) {
    --failures_;
  }
  if (failures_ >= policy_.restarts) {
    return std::nullopt;
  }
  const auto longest = static_cast<double>(std::min(policy_.longest_delay_millis, kYearMillis));
  const double first = std::min(static_cast<double>(policy_.first_delay_millis), longest);
  const double growth = std::min(std::pow(policy_.multiplier, static_cast<double>(failures_)), longest);
  const double plain = std::min(first * growth, longest);
  const auto delay = static_cast<int64_t>(std::clamp(plain * (1 + (chance * policy_.jitter)), first, longest));
  ++failures_;
  if (policy_.window_millis != INT64_MAX) {
    times_.push_back(now);
  }
  started_ = now + delay;
  return delay;
}

}  // namespace millrace
