#include "runtime/keyed/exchange.h"

#include <algorithm>

#include "runtime/keyed/graph.h"
#include "runtime/keyed/shard.h"
#include "runtime/watermarks/sink_watermarks.h"

namespace millrace {

Exchange::Exchange(KeyedGraph& graph, size_t node) : graph_(graph), parts_(graph.job().plan) {
  const std::vector<PlanNode>& nodes = graph.job().plan.nodes;
  std::vector<bool> passes(nodes.size());
  passes[node] = true;
  for (size_t later = node + 1; later < nodes.size(); ++later) {
    if (std::ranges::none_of(nodes[later].inputs, [&](size_t input) { return passes[input]; })) {
      continue;
    }
    if (std::holds_alternative<KeyedNode>(nodes[later].operation)) {
      KeyedStage& stage = graph.stage(later);
      channels_.push_back({.stage = &stage, .number = stage.add_channel(graph.job().plan, node)});
    } else if (WatermarkMerger* merger = graph.job().sink_watermarks->merger(later)) {
      sink_channels_.emplace_back(merger, merger->add_channel());
    } else {
      passes[later] = true;
    }
  }
}

void Exchange::push(const Pipeline::Output& output, const Batch& rows) {
  const KeyedStage& stage = graph_.stage(output.node);
  const size_t input = *output.keyed_input;
  encoded_.encode_keys(std::span(rows.columns).first(stage.keyed().inputs[input].key_columns), rows.rows());
  keys_.resize(rows.rows());
  make_state_keys(encoded_, keys_);
  const size_t shards = stage.shards().size();
  if (shards == 1 && rows.rows() <= KeyedRows::kMostRows) {
    stage.shards()[0]->process(input, rows, keys_, late_);
    return;
  }
  rows_by_shard_.resize(std::max(shards, rows_by_shard_.size()));
  std::ranges::for_each(rows_by_shard_, &PodVector<uint32_t>::clear);
  for (uint32_t row = 0; row < rows.rows(); ++row) {
    rows_by_shard_[stage.shard_of(keys_[row].group)].push_back(row);
  }
  // Producers start at different shards, so that they seldom wait for each other.
  const size_t first = std::ranges::find(channels_, &stage, &Channel::stage)->number;
  for (size_t i = 0; i < shards; ++i) {
    const size_t shard = (first + i) % shards;
    for (std::span<const uint32_t> left = rows_by_shard_[shard]; !left.empty();) {
      const size_t count = std::min(left.size(), KeyedRows::kMostRows);
      push_some(*stage.shards()[shard], output, rows, left.first(count));
      left = left.subspan(count);
    }
  }
}

void Exchange::push_some(Shard& shard, const Pipeline::Output& output, const Batch& rows,
                         std::span<const uint32_t> some) {
  const size_t input = *output.keyed_input;
  some_keys_.resize(some.size());
  std::ranges::transform(some, some_keys_.begin(), [&](uint32_t row) { return keys_[row]; });
  shard.process(input, parts_.gather(output.node, input, rows, some), some_keys_, late_);
}

void Exchange::advance(Watermark watermark) {
  if (std::exchange(told_, watermark) != watermark) {
    for (const auto& [stage, number] : channels_) {
      stage->advance(number, watermark);
    }
    for (const auto& [merger, number] : sink_channels_) {
      merger->advance(number, watermark);
    }
  }
}

int64_t Exchange::next_of_interest() const {
  int64_t next = kEndOfTime;
  for (const auto& [stage, number] : channels_) {
    next = std::min(next, stage->next_of_interest(number));
  }
  return next;
}

}  // namespace millrace
