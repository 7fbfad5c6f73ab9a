#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "operators/aggregate/accumulators.h"
#include "operators/keyed/keyed_operator.h"
#include "operators/ordering/row_numbers.h"
#include "planner/over/over_window.h"

namespace millrace {

// How far OVER has come in a partition. It starts the value of the partition's entry, before the accumulators.
struct OverProgress {
  RowNumbers numbers;     // Of the last row given.
  int64_t left = 0;       // How many rows have left the frame.
  int64_t last_time = 0;  // Of the last row given.
};

// Makes the rows of OVER. It notes which rows enter and leave the frames and which get a result, and does that work for
// many rows at once, in flush(). Until then the entries must stay valid; all bytes are copied.
class FrameResults {
 public:
  // Takes the rows that have not failed. Each origin's record counts the calls of give() since the last flush.
  using Deliver = std::function<void(Batch&)>;

  FrameResults(const KeyedSetup& setup, const OverWindow& over, TableOptions options, Deliver deliver);

  StateTable& partitions() { return partitions_; }
  Entry& open(const StateKey& key);
  static OverProgress progress(const Entry& partition) { return load<OverProgress>(partition.value().data()); }
  void save(Entry& partition, const OverProgress& progress) { store(partitions_.edit(partition), progress); }

  void enter(Entry& partition, std::string_view arguments) { change(partition, arguments, 1); }
  void leave(Entry& partition, std::string_view arguments) { change(partition, arguments, -1); }
  // A row with the aggregates as they are now. `places` is the encoded results of the place calls.
  void give(Entry& partition, std::string_view carried, std::string_view places);
  void erase_after_flush(Entry& partition) { finished_.push_back(&partition); }

  bool is_full() const {
    return updates_.size() + given_.size() >= 2 * kBatchRecords || arguments_.size() + rows_.size() >= kBatchBytes;
  }
  void flush();
  // At once; requires that nothing is noted for the entry.
  void clear(Entry& partition);

 private:
  struct Given {
    Entry* partition;
    size_t updates;  // How many come before it.
  };

  void change(Entry& partition, std::string_view arguments, int32_t sign);
  void decode(Bytes& bytes, PodVector<uint32_t>& starts, std::span<const ColumnPtr> columns);
  void aggregate();

  KeyedHost& host_;
  Deliver deliver_;
  StateTable partitions_;
  std::optional<Accumulators> accumulators_;
  size_t plain_columns_;

  PodVector<RowUpdate> updates_;
  Bytes arguments_;
  PodVector<uint32_t> argument_starts_;
  PodVector<Given> given_;
  Bytes rows_;
  PodVector<uint32_t> row_starts_;
  PodVector<Entry*> finished_;

  PodVector<const char*> cursors_;
  Batch argument_columns_;
  Batch out_;
  Batch sound_;
  PodVector<uint32_t> failed_;
};

}  // namespace millrace
