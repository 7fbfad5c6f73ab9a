#include "core/retry.h"

#include <algorithm>
#include <atomic>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/log.h"
#include "core/system/clock.h"

namespace millrace {
namespace {

constexpr int64_t kFirstPauseMillis = 200;
constexpr int64_t kLongestPauseMillis = 5000;
constexpr int64_t kReminderMillis = 30'000;

std::atomic<uint64_t> all_retries = 0;

}  // namespace

uint64_t retries_so_far() { return all_retries; }

bool retry_outages(std::string_view subject, RetryLimits limits, const std::stop_token& stop,
                   const std::function<void()>& attempt) {
  const int64_t start = monotonic_millis();
  int64_t next_reminder = start;
  int64_t pause = kFirstPauseMillis;
  for (int64_t retries = 0;; ++retries) {
    try {
      attempt();
      if (retries > 0) {
        log_info(absl::StrCat(subject, ": working again after ", retries + 1, " tries"));
      }
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kOutage) {
        throw;
      }
      if (stop.stop_requested()) {
        return false;
      }
      const int64_t now = monotonic_millis();
      if (retries >= limits.retries.value_or(INT64_MAX) || now - start >= limits.millis.value_or(INT64_MAX)) {
        throw_failed(
            absl::StrCat(subject, ": gave up after ", retries + 1, retries == 0 ? " try: " : " tries: ", error.what()));
      }
      if (pause < kLongestPauseMillis || now >= next_reminder) {
        log_warning(absl::StrCat(subject, ": ", error.what(), " (try ", retries + 1, "; trying again)"));
        next_reminder = now + kReminderMillis;
      }
    }
    ++all_retries;
    if (!sleep_millis(pause, stop)) {
      return false;
    }
    pause = std::min(pause * 2, kLongestPauseMillis);
  }
}

}  // namespace millrace
