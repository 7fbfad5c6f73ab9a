#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "connectors/kafka/sink/producer.h"

namespace millrace::kafka {

// Gathers the messages of many batches, and hands them to the producer one partition after another.
//
// librdkafka sends a request for each partition, and its queue is short because a message there takes several hundred
// bytes. Keys that scatter over many partitions would otherwise give requests of a few records.
//
// Threads: one at a time.
class PartitionSorter {
 public:
  // Copies these rows' messages. `partitions` has an entry for each of `rows`.
  void add(const Producer::Topic& topic, const Messages& messages, std::span<const uint32_t> rows,
           std::span<const int32_t> partitions);
  bool full() const;
  // Each partition's messages keep their order.
  void drain(Producer& producer);

 private:
  Messages held_;
  std::optional<Column> headers_;
  std::optional<Column> timestamps_;
  std::map<const Producer::Topic*, std::vector<std::vector<uint32_t>>> rows_;  // In held_, by topic and partition.
};

}  // namespace millrace::kafka
