#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <stop_token>

#include "core/system/steady_condition.h"

namespace millrace {

// How a job's threads steer each other: the coordinator pauses the workers, and anyone wakes it or ends the reading.
class JobControl {
 public:
  // Ends the reading. What was read is still delivered.
  void stop_reading();
  std::stop_token reading_stop() const { return stop_.get_token(); }

  // Stops the reading for the exception being handled. The job reports the first.
  void fail();
  std::exception_ptr failure() const;

  // Holds the workers back while the outbox is full.
  void set_paused(bool paused);
  // Whether wait_while_paused() would return true at once.
  bool may_read() const;
  // Returns false once the reading is to end.
  bool wait_while_paused();

  void wake_coordinator();
  void wait_for_wake(int64_t millis);

 private:
  mutable std::mutex mutex_;
  SteadyCondition wake_;
  std::condition_variable_any resume_;
  std::stop_source stop_;
  std::exception_ptr failure_;
  bool woken_ = false;
  bool paused_ = false;
};

// A job's counters, which any thread adds to.
struct Metrics {
  std::atomic<uint64_t> rows_read = 0;
  std::atomic<uint64_t> bytes_read = 0;    // Of the records, where a source has any.
  std::atomic<uint64_t> rows_written = 0;  // Acknowledged, summed over the sinks.
  std::atomic<uint64_t> delivered_bytes = 0;
  std::atomic<uint64_t> skipped_records = 0;
  std::atomic<uint64_t> nulled_values = 0;
  std::atomic<uint64_t> dropped_deletes = 0;
  std::atomic<uint64_t> late_rows = 0;
  std::atomic<uint64_t> dead_letters = 0;  // Not among the rows written.
};

}  // namespace millrace
