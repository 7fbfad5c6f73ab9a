#include "connectors/kafka/sink/partition_sorter.h"

#include <algorithm>

namespace millrace::kafka {
namespace {

constexpr size_t kMostHeldBytes = size_t{32} << 20;
constexpr size_t kRowsAtOnce = 2048;

const Column* append_metadata(std::optional<Column>& held, const Column* from, std::span<const uint32_t> rows) {
  if (from == nullptr) {
    return nullptr;
  }
  if (!held) {
    held.emplace(from->type());
  }
  held->append_rows(*from, rows);
  return &*held;
}

}  // namespace

void PartitionSorter::add(const Producer::Topic& topic, const Messages& messages, std::span<const uint32_t> rows,
                          std::span<const int32_t> partitions) {
  auto& by_partition = rows_[&topic];
  by_partition.resize(std::max<size_t>(by_partition.size(), topic.partitions));
  for (auto row = static_cast<uint32_t>(held_.values.size()); const int32_t partition : partitions) {
    by_partition[partition].push_back(row++);
  }
  held_.keys.append_rows(messages.keys, rows);
  held_.values.append_rows(messages.values, rows);
  held_.headers = append_metadata(headers_, messages.headers, rows);
  held_.timestamps = append_metadata(timestamps_, messages.timestamps, rows);
}

bool PartitionSorter::full() const {
  return held_.keys.byte_size() + held_.values.byte_size() + (headers_ ? headers_->byte_size() : 0) >= kMostHeldBytes;
}

void PartitionSorter::drain(Producer& producer) {
  for (const auto& [topic, by_partition] : rows_) {
    for (size_t partition = 0; partition < by_partition.size(); ++partition) {
      for (std::span left = by_partition[partition]; !left.empty();) {
        const size_t count = std::min(left.size(), kRowsAtOnce);
        producer.produce(*topic, static_cast<int32_t>(partition), held_, left.first(count));
        left = left.subspan(count);
      }
    }
  }
  *this = {};
}

}  // namespace millrace::kafka
