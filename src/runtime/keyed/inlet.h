#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <span>

#include "runtime/keyed/epoch_gate.h"
#include "runtime/keyed/exchange.h"
#include "runtime/keyed/input_parts.h"
#include "runtime/keyed/late_rows.h"
#include "runtime/watermarks/pacer.h"
#include "runtime/watermarks/source_clock.h"
#include "runtime/watermarks/watermark_board.h"

namespace millrace {

// Null unless the node is a scan with a watermark.
const EventTime* event_time_of(const PlanNode& node);

// How one source's worker feeds the keyed nodes: its rows, with its watermarks between them.
//
// Threads: that worker's. save() is the coordinator's, while the gate is closed.
class Inlet {
 public:
  // What all of a job's inlets share.
  struct Common {
    WatermarkBoard board;
    std::atomic<size_t> unended = 0;
  };
  // Held from before a batch is computed until its positions are noted.
  struct Pass {
    std::unique_lock<EpochGate> gate;
    std::unique_lock<std::recursive_mutex> turn;
  };

  // `stored` are the job's counters. `alone` says that the source has no other reader.
  Inlet(KeyedGraph& graph, Common& common, const JobSource& source, const Counters& stored, bool alone);

  bool has_clock() const { return clock_.has_value(); }
  // Pauses the splits that are too far ahead. Returns false if nothing is to be read for now.
  bool steer(SourceReader& reader);

  Pass enter();
  // Takes the result of a read, which may then come in slices.
  void begin(const Batch& rows, std::span<const SplitState> states);
  // Finds the rows of a slice that have no time, and the watermark of each unless `shown` is null.
  void check(const Batch& rows, RowErrors& errors, RowWatermarks* shown);
  // The rows of the last check(), which had no errors, have given these outputs.
  void push(const Batch& rows, std::span<const Pipeline::Output> outputs);
  // Follows push(). Adds the dead letters of late rows, if any, to the lanes.
  void report_late(const Batch& rows, std::function<std::string(uint32_t record)> payload, SinkLanes& lanes);
  // The worker has failed between push() and noting its positions.
  void break_off();

  // These enter by themselves. The first follows each read that was pushed whole, and each wait in place of one.
  void beat();
  void end();

  void save(Counters& moved);

 private:
  template <typename Call>
  void blame_on(const Batch& rows, Call call);
  void push_with_watermarks(SourceClock& clock, std::span<const Pipeline::Output> outputs);
  void push_before(uint32_t record, std::span<const Pipeline::Output> outputs);
  void tell_slowest(const SourceClock& clock);
  void keep_time(SourceClock& clock);
  bool state_is_large(int64_t now);
  void warn_of_silence(const SourceClock::Split& slowest, int64_t highest);

  KeyedGraph& graph_;
  Common& common_;
  const JobSource& source_;
  Exchange exchange_;
  LateRows late_rows_;
  std::vector<size_t> pushed_;  // Rows, by output.
  PodVector<uint32_t> some_;
  InputParts parts_;

  // The rest serves a source with a watermark.
  const EventTime* event_time_;
  std::optional<SourceClock> clock_;
  Batch last_record_;  // Only its origin.
  Pacer pacer_;
  size_t seat_ = 0;
  int64_t last_beat_;
  int64_t next_look_at_state_ = 0;
  bool state_is_large_ = false;
};

}  // namespace millrace
