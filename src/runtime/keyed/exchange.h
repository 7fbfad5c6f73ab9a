#pragma once

#include <span>
#include <utility>
#include <vector>

#include "core/row_codec.h"
#include "operators/pipeline.h"
#include "runtime/keyed/input_parts.h"
#include "runtime/keyed/late_rows.h"
#include "runtime/keyed/stage.h"

namespace millrace {

// How one producer, a source's worker or a shard, reaches the keyed nodes after it. It divides rows by key group and
// runs each shard on its own thread, under that shard's lock. Locks are taken only downstream, so none waits in a
// circle, and a shard's rows leave in the order of their making.
//
// Threads: one at a time.
class Exchange {
 public:
  // The stages after `node` exist already.
  Exchange(KeyedGraph& graph, size_t node);

  // Requires an output for a keyed node.
  void push(const Pipeline::Output& output, const Batch& rows);
  void advance(Watermark watermark);
  int64_t next_of_interest() const;
  // The rows that push() has brought too late, for the producer to report.
  std::vector<LateRow>& late() { return late_; }

 private:
  struct Channel {
    KeyedStage* stage;
    size_t number;
  };

  void push_some(Shard& shard, const Pipeline::Output& output, const Batch& rows, std::span<const uint32_t> some);

  KeyedGraph& graph_;
  std::vector<Channel> channels_;
  std::vector<std::pair<WatermarkMerger*, size_t>> sink_channels_;
  Watermark told_;
  std::vector<LateRow> late_;

  EncodedRows encoded_;
  PodVector<StateKey> keys_;
  std::vector<PodVector<uint32_t>> rows_by_shard_;
  PodVector<StateKey> some_keys_;
  InputParts parts_;
};

}  // namespace millrace
