#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "operators/pipeline.h"
#include "runtime/dead_letters.h"
#include "runtime/job_context.h"
#include "runtime/keyed/inlet.h"
#include "runtime/keyed/replay.h"
#include "runtime/outbox/ledger.h"
#include "runtime/sink_lanes.h"
#include "state/spool.h"

namespace millrace {

// A thread that takes one reader's batches through the plan and into the outbox, each while it is in cache. If the
// plan has a lookup, the next batch is read and its question sent before the answer for this one is awaited.
//
// Invariant: every harvest has both a batch's rows and the positions after it, or neither. They are added under one
// lock; while a batch is added in slices, harvests take nothing.
class Worker {
 public:
  // `inlet` is null if the job has neither a keyed node nor a watermark.
  Worker(const JobContext& job, const JobSource& source, std::unique_ptr<SourceReader> reader,
         std::unique_ptr<Inlet> inlet);

  // The coordinator calls these.
  void add_backlog(Ledger::Backlog& backlog);
  // Takes the rows and positions so far, which harvest() then makes durable.
  void cut();
  // Likewise, but leaves the positions to a later cut(), so that a restart before then gives the rows again.
  void cut_rows();
  Harvest harvest();
  bool running() const { return running_; }
  // Whether it stopped at the end of its input, or of what its LIMITs need.
  bool finished() const { return finished_; }
  // The same, but already true while the keyed nodes hear of that end.
  bool has_read_all() const { return has_read_all_; }
  std::optional<int64_t> lag() const;

 private:
  static constexpr size_t kAnyRows = UINT32_MAX;

  // A batch on its way.
  struct Stage {
    Pipeline pipeline;
    Batch batch;
    DecodeReport report;
    std::optional<RowError> failure;         // The batch has been cut before this record.
    std::string failed_payload;              // That record, for the observer.
    bool started = false;                    // The pipeline has started on the whole batch.
    SourceReader::Advance advance;           // Set once the reader has moved on.
    std::map<uint32_t, RowError> aside;      // By record: those that are dead letters, and not yet delivered as such.
    bool one_by_one = false;                 // Whether each slice is one record.
    Column payloads{Type::bytes()};          // The records' bytes, once the reader has moved on.
    std::vector<SplitState> split_states;    // After its read.
    std::optional<Replay::Culprit> culprit;  // A record that is known to fail after a keyed node.
  };

  std::unique_ptr<Stage> make_stage() const;
  void run();
  void work();
  bool read(Stage& stage);
  bool read_ahead();
  void complete(Stage& stage);
  void follow_replay(Stage& stage) const;
  [[noreturn]] void fail_at(Stage& stage, const RowError& failure) const;
  void deliver_slices(Stage& stage, std::optional<uint32_t>& next_record);
  void take_errors(Stage& stage, bool certain);
  size_t slice_end(const Stage& stage, size_t first) const;
  const Batch& slice(const Stage& stage, size_t first, size_t end);
  bool add_dead_letters(Stage& stage, uint32_t end_record);
  std::optional<std::string_view> original_bytes(const Stage& stage, uint32_t record) const;
  std::string payload(const Stage& stage, uint32_t record) const;
  uint32_t cut_at_first(RowErrors& errors, Stage& stage) const;
  bool compute(Stage& stage, const Batch& rows);
  void deliver(Stage& stage, const Batch& rows, bool ends_batch);
  void advance(Stage& stage, std::optional<uint32_t> stop_at);

  JobContext job_;
  const JobSource& source_;
  std::unique_ptr<SourceReader> reader_;
  std::unique_ptr<DeadLetters> dead_letters_;  // Null if a bad record stops the job.
  std::unique_ptr<Stage> stage_;
  std::unique_ptr<Stage> ahead_;  // Null unless the pipeline can overlap.
  bool input_ended_ = false;
  std::exception_ptr read_failure_;  // Of reading ahead. It waits for the batch before.
  size_t slice_rows_ = kAnyRows;     // How many rows at a time give no more matches than can be held.
  Batch slice_;
  std::span<const Pipeline::Output> outputs_;
  SinkLanes lanes_;
  std::unique_ptr<Inlet> inlet_;
  int64_t next_lag_millis_ = 0;

  std::mutex mutex_;
  std::unique_ptr<Spool> spool_;  // Under the mutex.
  Positions moved_;               // Under the mutex.
  Counters counters_;             // Under the mutex.
  bool spool_broken_ = false;     // Under the mutex.
  bool mid_batch_ = false;        // Under the mutex.
  std::unique_ptr<Spool> harvested_spool_;
  Harvest cut_;

  std::atomic<int64_t> lag_ = -1;
  std::atomic<bool> running_ = true;
  std::atomic<bool> has_read_all_ = false;
  std::atomic<bool> finished_ = false;
  std::jthread thread_;
};

}  // namespace millrace
