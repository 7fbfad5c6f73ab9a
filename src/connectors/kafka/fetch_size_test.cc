#include "connectors/kafka/fetch_size.h"

#include <gtest/gtest.h>

namespace millrace::kafka {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

// Each reply is full, and holds records of `bytes_each` that take `wire_bytes_each` in it.
size_t settle(FetchSize& size, size_t bytes_each, size_t wire_bytes_each, int64_t millis) {
  for (int fetch = 0; fetch < 20; ++fetch) {
    size.note_waiting(size.bytes() / wire_bytes_each, bytes_each);
    size.note_reply(size.bytes(), millis);
  }
  return size.bytes();
}

TEST(FetchSize, GrowsWithTheDistance) {
  FetchSize size;
  EXPECT_EQ(settle(size, 300, 310, 20), 16 * kMiB);
  EXPECT_EQ(settle(size, 300, 310, 4), 4 * kMiB);
  EXPECT_EQ(settle(size, 300, 310, 0), kMiB);
}

TEST(FetchSize, ASlowReplyDoesNotMakeABrokerDistant) {
  FetchSize size;
  settle(size, 300, 310, 0);
  EXPECT_EQ(settle(size, 300, 310, 50), kMiB);
}

TEST(FetchSize, ShrinksForRecordsThatSwell) {
  FetchSize size;
  settle(size, 300, 310, 0);
  EXPECT_EQ(settle(size, 8, 2, 0), kMiB / 8);
}

TEST(FetchSize, LearnsNothingFromABrokerThatWaitedForRecords) {
  FetchSize size;
  size.note_waiting(1, 300);
  EXPECT_FALSE(size.note_reply(400, 100));
}

}  // namespace
}  // namespace millrace::kafka
