#pragma once

#include <deque>
#include <vector>

#include "runtime/watermarks/source_clock.h"
#include "runtime/watermarks/watermark_board.h"

namespace millrace {

// Decides which of a reader's splits wait for the job's slower ones.
//
// In an alignment group a split waits while it is more than the drift ahead. Besides, once state is large, one waits
// while it has given too many rows that are ahead of a reader with a backlog. That cannot stall a job: the slowest
// split is never held, and sets the pace only while it gives rows.
class Pacer {
 public:
  Pacer(int64_t max_drift_millis, uint64_t most_rows_ahead)
      : max_drift_millis_(max_drift_millis), most_rows_ahead_(most_rows_ahead) {}

  static WatermarkBoard::Standing standing_of(SourceClock& clock);
  // Sets each split's `held`.
  void hold(std::span<SourceClock::Split> splits, const WatermarkBoard::Standing& all, bool state_is_large);
  // Returns false if all splits are held, so that the reader is not to be asked. That is cheaper than to pause them,
  // which drops what was fetched.
  bool steer(std::span<const SourceClock::Split> splits, SourceReader& reader);

 private:
  struct Milestone {
    int64_t watermark;
    uint64_t rows;
  };
  struct Lead {
    std::deque<Milestone> milestones;  // Those ahead of the pace.
    bool too_long = false;
    bool paused = false;
  };

  void measure(Lead& lead, const SourceClock::Split& split, int64_t pace) const;

  int64_t max_drift_millis_;
  uint64_t most_rows_ahead_;
  std::vector<Lead> leads_;  // By split.
};

}  // namespace millrace
