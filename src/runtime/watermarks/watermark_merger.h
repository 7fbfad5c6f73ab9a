#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "operators/keyed/keyed_operator.h"

namespace millrace {

// Where a stream of rows stands in event time.
struct Watermark {
  int64_t time = kNoWatermark;
  bool idle = false;  // It holds no other stream back.

  bool operator==(const Watermark&) const = default;
};

// The watermark of all that feed a node, with a channel for each. A channel's may go back, but this one never does.
//
// Threads: any, once all channels are added.
class WatermarkMerger {
 public:
  explicit WatermarkMerger(int64_t time = kNoWatermark) : watermark_{.time = time} {}

  size_t add_channel();
  // Returns whether that has changed the watermark.
  bool advance(size_t channel, Watermark watermark);
  Watermark watermark() const;
  // Whether these channels would let the watermark reach this time.
  bool allow(std::span<const size_t> channels, int64_t time) const;

 private:
  Watermark combined() const;

  mutable std::mutex mutex_;  // Guards all below.
  std::vector<Watermark> channels_;
  Watermark watermark_;
};

}  // namespace millrace
