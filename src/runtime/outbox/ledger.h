#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "connectors/sink.h"
#include "connectors/source.h"
#include "state/checkpoint_store.h"
#include "state/spool.h"

namespace millrace {

// What one worker did since the last epoch. Its rows are durable, and are exactly those from before its positions.
struct Harvest {
  std::string source;
  Positions moved;
  std::vector<Pieces> pieces;  // By sink.
  Positions counters;          // Of its operators.
};

// The operators' counters are stored as the positions of a source with this key, which no table has.
inline constexpr const char* kCountersKey = "";

// Decides what each epoch commits: when rows are sealed into deliveries, and which delivery may go out. It has no
// thread, clock or connection of its own, so that tests can drive it through any order of events.
//
// Invariants:
// 1. Only the first delivery of a sink in the last committed epoch is ever sent. So a delivery is durable before it
//    goes out, its predecessor's acknowledgement is too, and a crash repeats at most one delivery per sink and worker.
// 2. Rows are sealed only while their sink has no delivery, so rows that arrive during a flush join the next one.
// 3. Of a sink's deliveries with ids from one generation, the one with the lower number goes out first.
//
// Threads: the coordinator's.
// Checked by: ledger_test.cc and simulation_test.cc.
class Ledger {
 public:
  static constexpr int64_t kEpochSpacingMillis = 100;

  struct SinkInfo {
    std::string key;
    Schema schema;
    FlushPolicy policy;
  };
  struct Limits {
    int64_t checkpoint_interval_millis = 0;
    uint64_t outbox_bytes = 0;
  };
  // What the workers hold for the next epoch.
  struct Backlog {
    bool moved = false;
    uint64_t bytes = 0;
    std::vector<uint64_t> rows;  // By sink.

    void add(const Spool& spool);
  };
  struct Handout {
    SealedDelivery delivery;
    bool maybe_sent = false;
  };

  // Commits the epoch that claims the store. `job` is part of its draft, with the sources' starting positions.
  Ledger(CheckpointStore& store, JobState& job, std::vector<SinkInfo> sinks, Limits limits, int64_t now);

  // How long until commit() is called for, if nothing else happens; 0 if it is now.
  int64_t millis_to_epoch(const Backlog& backlog, int64_t now);
  void commit(std::vector<Harvest> harvests, int64_t now);

  // The delivery that this sink is to send now, once.
  std::optional<Handout> take_delivery(size_t sink);
  // The outcomes of the delivery that was taken.
  void acknowledge(size_t sink);
  void replace_with_halves(size_t sink, std::array<Pieces, 2> halves);
  // Its one row is refused, and `letter` says so. The next epoch commits both the loss and the gain.
  // `instead` goes out in its place, unless it is empty.
  void set_aside(size_t sink, size_t dead_letter_sink, Piece letter, Pieces instead = {});
  // Commits the outcomes at once and by themselves, if a sealed delivery waits for that. It takes dozens of deliveries
  // to find one refused row, which at the spacing of other epochs would hold its sink up for seconds.
  void record_outcomes();

  // No more rows will come: from now on everything is sealed, and epochs need no spacing.
  // `finished` says that the sources ended, so that the job is marked so with its last acknowledgement.
  void drain(bool finished);

  bool full(const Backlog& backlog) const;
  const Outbox& outbox(size_t sink) const { return *sinks_[sink].outbox; }
  // The positions before which every row is acknowledged, if they moved since the last call.
  std::optional<SourcePositions> take_delivered_positions();

 private:
  enum class Sending : uint8_t { kNothing, kReady, kTaken };
  struct Lane {
    FlushPolicy policy;
    Outbox* outbox = nullptr;
    Sending sending = Sending::kNothing;
    bool resumed_delivery = false;  // The first delivery is an earlier run's.
    int64_t next_flush = 0;
    uint64_t flush_through_epoch = 0;  // A timer has fired for the waiting rows up to this epoch.

    bool waits_for_commit() const { return sending == Sending::kNothing && !outbox->deliveries.empty(); }
  };
  struct Milestone {
    uint64_t epoch;
    SourcePositions positions;
  };

  void seal_leftovers(Lane& lane);
  void run_timers(int64_t now);
  bool crowds_outbox(const Pieces& waiting) const;
  bool wants_seal(const Lane& lane, uint64_t new_rows) const;
  void seal(Lane& lane);
  void commit_draft();
  void write_epoch(bool took_rows, int64_t now);
  uint64_t oldest_open_epoch() const;

  CheckpointStore& store_;
  JobState& job_;
  Limits limits_;
  uint64_t delivery_bytes_;
  std::vector<Lane> sinks_;
  int64_t last_commit_ = 0;
  int64_t next_checkpoint_ = 0;
  bool outcome_unrecorded_ = false;
  bool draining_ = false;
  bool sources_finished_ = false;
  std::deque<Milestone> milestones_;  // Committed positions that are not yet known to be delivered.
};

}  // namespace millrace
