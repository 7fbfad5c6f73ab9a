#pragma once

#include <span>
#include <string>
#include <vector>

#include "connectors/source.h"
#include "functions/evaluator.h"
#include "operators/watermark_calc.h"

namespace millrace {

// One reader's watermarks. Each split has its own, which moves after every record, and the reader's is the lowest of
// those that are read and not idle. That may go back, as when an idle split wakes; the stages' watermarks never do.
//
// For each read: begin(); then check() and take() for each slice; then end().
class SourceClock {
 public:
  struct Split {
    std::string label;  // Empty if it stands for those that the reader has yet to begin.
    SplitState state = SplitState::kNotRead;
    int64_t watermark = kNoWatermark;
    uint64_t rows = 0;
    int64_t silent_millis = 0;  // Since its last row.
    int64_t quiet_millis = 0;   // Since it last had a row or a backlog, or was held.
    int64_t behind_millis = 0;  // Since it was last caught up.
    bool idle = false;
    bool held = false;  // By alignment.

    bool counts() const { return state != SplitState::kNotRead && !idle; }
  };
  // A record that is not ahead of the watermark that the records before it have made.
  struct Straggler {
    uint32_t record;
    int64_t watermark;
  };

  // Watermarks are kept in the job's counters, under `prefix` and the split's label. A reader that names no splits has
  // its own kept only if it is `alone`, since another run may divide its rows otherwise.
  SourceClock(const EventTime& event_time, std::string prefix, Counters stored, bool alone);

  // Takes every record for a straggler, since any may cause a row of an earlier time.
  void suspect_all() { suspects_all_ = true; }

  void begin(const Batch& rows, std::span<const SplitState> states);
  // Finds the rows without a time, and moves nothing. `shown` may be null.
  void check(const Batch& rows, RowErrors& errors, RowWatermarks* shown);
  // Moves past the rows of the last check(). Of stragglers under one watermark, it gives only the first.
  std::span<const Straggler> take();
  // The splits that have ended stop counting.
  void end();
  // The reader has been at work for this long since the last call.
  void pass_time(int64_t millis);
  // Adds what has changed since the last call.
  void save(Counters& moved);

  std::span<Split> splits() { return splits_; }
  // Null if none counts.
  const Split* slowest() const;
  int64_t highest() const { return highest_; }
  // If no split counts: whether that is for idleness, rather than for want of any.
  bool idle() const;
  // Of a row of the last check().
  int64_t time_of(size_t row) const { return to_millis(with_time_.columns.back()->values<Timestamp>()[row]); }

 private:
  uint32_t split_of(const Origin& origin) const { return one_stream_ ? 0 : origin.split; }
  void relabel(const SplitLabels& labels);
  void trace(const Batch& rows, const Column& marks, RowWatermarks* shown);
  int64_t lowest_trial(size_t except) const;

  const EventTime& event_time_;
  std::string prefix_;
  Counters stored_;  // As the job has them after the last save().
  bool alone_;
  bool suspects_all_ = false;
  Evaluator time_;
  Evaluator mark_;

  std::vector<Split> splits_;
  std::vector<SplitState> states_;  // After the last read.
  std::shared_ptr<const SplitLabels> labels_;
  bool one_stream_ = false;
  std::vector<std::string> gone_;  // Keys of splits that have given way to others.
  int64_t highest_ = kNoWatermark;
  int64_t shown_ = kNoWatermark;  // To CURRENT_WATERMARK, for which it must not go back.
  int64_t silent_millis_ = 0;

  // Of the last check().
  Batch with_time_;
  std::vector<int64_t> trial_;  // By split.
  int64_t trial_shown_ = kNoWatermark;
  std::vector<Straggler> stragglers_;
};

}  // namespace millrace
