#include "runtime/watermarks/watermark_board.h"

#include <algorithm>
#include <utility>

namespace millrace {

// Until a reader has spoken, it may be the slowest.
size_t WatermarkBoard::add(Seat seat) {
  seats_.push_back(std::move(seat));
  standings_.push_back({.active = true, .group_lowest = kNoWatermark});
  return seats_.size() - 1;
}

WatermarkBoard::Standing WatermarkBoard::post(size_t seat, const Standing& standing) {
  const Seat& own = seats_[seat];
  const std::scoped_lock lock(mutex_);
  standings_[seat] = standing;
  Standing sum;
  for (size_t i = 0; i < seats_.size(); ++i) {
    const Standing& other = standings_[i];
    if (seats_[i].source == own.source) {
      sum.active |= other.active;
      sum.source_highest = std::max(sum.source_highest, other.source_highest);
    }
    if (own.meeting && seats_[i].meeting == own.meeting) {
      sum.related_highest = std::max(sum.related_highest, other.related_highest);
      sum.pace = std::min(sum.pace, other.pace);
    }
    if (!own.alignment_group.empty() && seats_[i].alignment_group == own.alignment_group) {
      sum.group_lowest = std::min(sum.group_lowest, other.group_lowest);
    }
  }
  return sum;
}

}  // namespace millrace
