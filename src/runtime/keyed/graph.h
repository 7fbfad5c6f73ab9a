#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/job_context.h"
#include "runtime/keyed/epoch_gate.h"
#include "runtime/keyed/stage.h"
#include "runtime/outbox/ledger.h"
#include "runtime/progress.h"
#include "runtime/sink_lanes.h"
#include "state/keyed/change_log.h"
#include "state/keyed/keyed_store.h"

namespace millrace {

// All keyed nodes of a running job, with their state and the rows that they have given since the last epoch. It has no
// thread: the sources' workers run it, through their Inlets.
//
// Invariant: once a thread has failed inside the gate, the state is not that of any positions, and no epoch takes
// anything more from the job. The next run goes on from the last one.
class KeyedGraph {
 public:
  struct Options {
    size_t shards = 1;
    bool durable = true;
    std::function<int64_t()> clock;  // Milliseconds since 1970.
  };

  static bool is_needed(const JobPlan& plan);
  // Restores `stored`, which is part of the store's draft. Throws Interrupted if the job is stopped meanwhile.
  KeyedGraph(const JobContext& job, KeyedState& stored, Options options);
  ~KeyedGraph();

  // The coordinator calls these; the first when all inlets are made.
  void start();
  void add_backlog(Ledger::Backlog& backlog);
  // Requires a closed gate and that it is not broken(). Writes what has changed.
  void cut();
  // Takes only the rows that were given.
  void cut_rows();
  // Follows either cut, while the workers go on. Brings `stored` up to the cut.
  Harvest harvest();
  std::vector<Progress::Operator> progress() const;

  EpochGate& gate() { return gate_; }
  bool broken() const { return broken_; }

  // For its parts.
  const JobContext& job() const { return job_; }
  StateSpace& space() { return space_; }
  KeyedStage& stage(size_t node) { return *stages_[node]; }
  int64_t now() const { return options_.clock(); }
  void break_off() { broken_ = true; }
  // Whether a tick() is due, which the caller is then to make.
  bool take_tick();
  void tick();
  void settle();
  void deliver(SinkLanes& lanes);
  void deliver(Pipeline& pipeline, SinkLanes& lanes);

 private:
  void restore();
  template <typename Visit>
  void for_each_shard(Visit visit) const;

  JobContext job_;
  KeyedState& stored_;
  Options options_;
  EpochGate gate_;
  std::atomic<bool> broken_ = false;
  std::atomic<int64_t> next_tick_ = 0;

  ChangeLog log_;
  StateSpace space_;
  std::vector<std::unique_ptr<KeyedStage>> stages_;  // By node; null for those that are not keyed.

  std::mutex mutex_;
  std::unique_ptr<Spool> spool_;  // Under the mutex. One for all shards keeps each key's rows in order.
  Counters counters_;             // Under the mutex.
  bool has_output_ = false;       // Under the mutex.
  std::unique_ptr<Spool> cut_spool_;
  Counters cut_counters_;
};

}  // namespace millrace
