#pragma once

#include <cstddef>
#include <cstdint>

namespace millrace::kafka {

// Finds how many bytes one reader should ask a broker for.
//
// librdkafka has one fetch under way for each broker, so a distant one needs large fetches. It also unpacks each fetch
// whole, so tiny or well compressed records need small ones. Only the replies tell which holds, so fetches start small
// and grow while they come back full.
class FetchSize {
 public:
  // One partition's part of a fetch: few must be able to fill it, and many should advance together.
  static size_t partition_bytes(size_t partitions);

  size_t bytes() const { return bytes_; }

  // These messages are unpacked and wait to be read.
  void note_waiting(size_t messages, size_t bytes_each);
  // A reply of `bytes` has come after `millis`. Returns whether bytes() changed.
  bool note_reply(size_t bytes, int64_t millis);

 private:
  size_t bytes_ = size_t{64} << 10;
  size_t peak_memory_ = 0;  // Since the last full reply.
  int64_t round_trip_millis_ = INT32_MAX;
};

}  // namespace millrace::kafka
