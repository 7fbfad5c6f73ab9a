#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/watermarks/watermark_merger.h"

namespace millrace {

class KeyedGraph;
class Shard;

// One KeyedNode: its shards, which divide the key groups, and the watermark of all that feed it.
//
// Invariant: a producer sets its watermark only after every shard has had its earlier rows.
//
// Threads: any, once all channels are added.
class KeyedStage {
 public:
  KeyedStage(KeyedGraph& graph, size_t node, size_t shards, uint64_t operator_id, int64_t watermark);
  ~KeyedStage();

  size_t node() const { return node_; }
  const KeyedNode& keyed() const { return keyed_; }
  uint64_t operator_id() const { return operator_id_; }
  const std::vector<std::unique_ptr<Shard>>& shards() const { return shards_; }
  size_t shard_of(uint8_t group) const { return group * shards_.size() / kKeyGroups; }

  // One for each reader or shard of the node `producer`.
  size_t add_channel(const JobPlan& plan, size_t producer);
  void advance(size_t channel, Watermark watermark);
  Watermark watermark() const { return merger_.watermark(); }
  // The least watermark on this channel that would change how some row is treated.
  int64_t next_of_interest(size_t channel) const;

 private:
  struct Channel {
    bool from_shard = false;
    std::vector<size_t> sources;
    std::vector<size_t> independent;  // The channels that stand still while this one moves.
  };

  size_t node_;
  KeyedNode keyed_;
  uint64_t operator_id_;
  WatermarkMerger merger_;
  std::vector<Channel> channels_;
  std::vector<std::unique_ptr<Shard>> shards_;
};

}  // namespace millrace
