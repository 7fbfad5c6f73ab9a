#include "connectors/kafka/fetch_size.h"

#include <algorithm>
#include <utility>

namespace millrace::kafka {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kLeastBytes = size_t{16} << 10;
constexpr size_t kMostBytes = 16 * kMiB;
constexpr size_t kMessageOverheadBytes = 400;
// Over twice what the queue holds when the next fetch is sent, so that a slow reader alone does not stop the growth.
constexpr size_t kBaseMemory = 28 * kMiB;
constexpr size_t kMemoryPerFetchedByte = 4;

}  // namespace

size_t FetchSize::partition_bytes(size_t partitions) { return std::max(kMostBytes / partitions, kMiB); }

void FetchSize::note_waiting(size_t messages, size_t bytes_each) {
  peak_memory_ = std::max(peak_memory_, messages * (kMessageOverheadBytes + bytes_each));
}

bool FetchSize::note_reply(size_t bytes, int64_t millis) {
  if (bytes < bytes_ / 2) {
    return false;  // The broker had no more, and may have waited for these.
  }
  // A MiB takes about a millisecond to handle. Nearby, no more is fetched, so that it stays in the cache.
  round_trip_millis_ = std::min(round_trip_millis_, millis);
  const size_t useful = std::clamp(static_cast<size_t>(round_trip_millis_) * kMiB, kMiB, kMostBytes);
  const size_t allowed_memory = kBaseMemory + kMemoryPerFetchedByte * useful;
  const size_t memory = std::exchange(peak_memory_, 0);
  size_t next = bytes_;
  if (memory > allowed_memory) {
    next = bytes_ / 2;
  } else if (memory <= allowed_memory / 2) {
    next = bytes_ * 2;
  }
  next = std::clamp(next, kLeastBytes, useful);
  return std::exchange(bytes_, next) != next;
}

}  // namespace millrace::kafka
