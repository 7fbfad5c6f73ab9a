#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/batch.h"
#include "core/calendar.h"
#include "operators/keyed/row_writer.h"
#include "planner/plan.h"
#include "state/keyed/key.h"

namespace millrace {

class KeyedStore;

// Times and watermarks are milliseconds since 1970. A watermark says that rows at or before it are not expected.
inline constexpr int64_t kNoWatermark = INT64_MIN;
inline constexpr int64_t kEndOfTime = INT64_MAX;  // All inputs have ended.

inline bool is_retraction(RowKind kind) { return kind == RowKind::kUpdateBefore || kind == RowKind::kDelete; }

// What the runtime does for one instance of a keyed operator. Any call may throw, which ends the job without
// committing what has happened since the last epoch. So an operator never has to undo anything.
class KeyedHost {
 public:
  virtual ~KeyedHost() = default;

  // Its tables are made with the operator, and have their stored entries by its first call.
  virtual KeyedStore& state() = 0;
  // Whether rows with this key come to this instance.
  virtual bool owns(const StateKey& key) const = 0;

  // Both stay the same during a call, and never go back. The watermark is the lowest of the inputs', and outlasts a
  // restart.
  int64_t watermark() const { return watermark_; }
  int64_t now() const { return now_; }
  // When the current tick began. Windows of processing time close by it: all operators get the same, inputs first, so
  // none closes a window that its input has yet to give.
  int64_t tick_time() const { return tick_time_; }

  // Two ways to give rows, at any time, and in the order of the calls. The first is flushed when a call ends.
  virtual RowWriter& rows() = 0;
  // The batch has columns and kinds; the host sets its origins. It may be reused at once.
  virtual void emit(Batch& rows) = 0;

  // Reports that a row of this key cannot be computed. Returns only if the job has dead letters; the operator then goes
  // on without that row.
  virtual void reject(const StateKey& key, std::string column, std::string reason) = 0;
  // Reports a row of the current process() that is dropped because it came after its watermark.
  virtual void drop_late(size_t row) = 0;

 protected:
  int64_t watermark_ = kNoWatermark;
  int64_t now_ = 0;
  int64_t tick_time_ = 0;
};

// Some rows of one input, at most kMostRows.
struct KeyedRows {
  static constexpr size_t kMostRows = size_t{1} << 15;

  size_t input = 0;
  const Batch& batch;
  std::span<const StateKey> keys;      // By row: its key columns, encoded as keys.
  std::span<const ColumnPtr> working;  // With the key columns first.
  std::span<const ColumnPtr> carried;

  size_t size() const { return keys.size(); }
};

// A KeyedNode, for some of the key groups. All that it remembers between calls lies in its tables.
//
// A retraction may be of a row that it has never seen, or has forgotten under a TTL. A -U may come without its +U.
//
// Threads: one at a time.
class KeyedOperator {
 public:
  virtual ~KeyedOperator() = default;

  virtual void process(const KeyedRows& rows) = 0;
  // The watermark has moved; at last, once, to kEndOfTime. That does not happen when a job is stopped.
  virtual void advance() {}
  // The clock has moved. It is called ten to fifty times a second.
  virtual void tick() {}

  // What it promises of the times of its later rows, given its own watermark.
  virtual int64_t output_watermark(int64_t watermark) const { return watermark; }
  // Watermarks move with every row, but are told only per batch, and before a row that is not ahead of its watermark.
  // That splits a batch, and is spared below the watermark given here: the least above `watermark` under which it
  // would treat some row otherwise. It is asked only if the operation uses event time.
  virtual int64_t next_watermark_of_interest(int64_t watermark) const { return watermark + 1; }
};

// All of it outlives the operator.
struct KeyedSetup {
  const KeyedNode& node;
  std::vector<Schema> working;  // By input.
  std::vector<Schema> carried;
  const Schema& output;
  KeyedHost& host;

  // The node's operation, if it is of that class.
  template <typename Operation>
  const Operation* as() const {
    return dynamic_cast<const Operation*>(node.operation.get());
  }
};

std::unique_ptr<KeyedOperator> make_keyed_operator(const KeyedSetup& setup);

}  // namespace millrace
