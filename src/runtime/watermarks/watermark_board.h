#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "operators/keyed/keyed_operator.h"

namespace millrace {

// Where a job's readers tell each other how far they are in event time.
//
// Threads: any, once all seats are added.
class WatermarkBoard {
 public:
  struct Seat {
    size_t source = 0;
    // The last node that its watermarks matter to. The readers with one such node are *related*.
    std::optional<size_t> meeting;
    std::string alignment_group;
  };
  // Of one reader, or the sum of several.
  struct Standing {
    bool active = false;                    // Whether a split of the source is read, and not idle.
    int64_t source_highest = kNoWatermark;  // Among the source's splits.
    int64_t related_highest = kNoWatermark;
    int64_t group_lowest = kEndOfTime;
    int64_t pace = kEndOfTime;  // The lowest watermark of the related readers that are working off a backlog.
  };

  size_t add(Seat seat);
  // Gives the sum of all that bear on this seat, with its own.
  Standing post(size_t seat, const Standing& standing);
  // True once.
  bool take_warning() { return !warned_.exchange(true); }

 private:
  std::vector<Seat> seats_;
  std::mutex mutex_;
  std::vector<Standing> standings_;  // Under the mutex.
  std::atomic<bool> warned_ = false;
};

}  // namespace millrace
