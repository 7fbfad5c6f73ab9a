#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "core/error.h"
#include "core/system/clock.h"

namespace millrace {

// A worker waits while a table is read again, so an absent server may cost it only this much, this often.
inline constexpr int64_t kRefreshPatienceMillis = 3000;
inline constexpr int64_t kRefreshPauseMillis = 10'000;

// The newest known description of a target table, shared by a sink's sender and its checkers.
//
// Threads: any.
template <typename Description>
class KnownTable {
 public:
  // Asks the server, given what is known. One call runs at a time.
  using Read = std::move_only_function<Description(const Description& known)>;

  explicit KnownTable(Read read) : read_(std::move(read)) {}

  // If descriptions can be compared, the same pointer for as long as they stay equal.
  std::shared_ptr<const Description> get() const {
    const std::scoped_lock lock(known_mutex_);
    return known_;
  }

  void set(Description description) {
    const std::scoped_lock lock(known_mutex_);
    if constexpr (std::equality_comparable<Description>) {
      if (known_ && *known_ == description) {
        return;
      }
    }
    known_ = std::make_shared<const Description>(std::move(description));
  }

  // Keeps what it knows if the server is away. Requires an earlier set().
  void try_refresh() {
    const std::scoped_lock lock(read_mutex_);
    if (monotonic_millis() < next_try_millis_) {
      return;
    }
    try {
      set(read_(*get()));
    } catch (const Error&) {
      next_try_millis_ = monotonic_millis() + kRefreshPauseMillis;  // The sender meets the same, and reports it.
    }
  }

 private:
  mutable std::mutex known_mutex_;
  std::shared_ptr<const Description> known_;

  std::mutex read_mutex_;
  Read read_;
  int64_t next_try_millis_ = 0;
};

}  // namespace millrace
