#include "runtime/watermarks/source_clock.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "runtime/watermarks/pacer.h"

namespace millrace {
namespace {

using enum SplitState;

struct Row {
  uint32_t split;
  int64_t time;
};

// Three partitions whose watermark is their highest time.
class Partitions {
 public:
  explicit Partitions(int64_t idle_millis = 0, Counters stored = {})
      : event_time_{.time = column_reference(0, Type::timestamp(3)),
                    .watermark = column_reference(1, Type::timestamp(3)),
                    .idle_millis = idle_millis},
        clock_(event_time_, "", std::move(stored), false) {}

  // Gives the watermark that each row was shown.
  std::vector<int64_t> read(const std::vector<Row>& rows, const std::vector<SplitState>& states) {
    Batch batch(Schema{{.name = "t", .type = Type::timestamp(3)}});
    batch.split_labels = labels_;
    for (const auto& [split, time] : rows) {
      batch.columns[0]->append(Timestamp::from_millis(time));
      batch.finish_row({.record = static_cast<uint32_t>(batch.rows()), .split = split});
    }
    RowErrors errors;
    RowWatermarks shown;
    clock_.begin(batch, states);
    clock_.check(batch, errors, &shown);
    clock_.take();
    clock_.end();
    return {shown.by_record.begin(), shown.by_record.end()};
  }

  SourceClock& clock() { return clock_; }
  int64_t watermark() const { return clock_.slowest()->watermark; }

 private:
  EventTime event_time_;
  SourceClock clock_;
  std::shared_ptr<const SplitLabels> labels_ = std::make_shared<SplitLabels>(SplitLabels{"a", "b", "c"});
};

TEST(SourceClock, ShowsEachRowTheLowestWatermarkBeforeItAcrossRestores) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<int64_t> highest(3, kNoWatermark);
  Counters stored;
  for (int64_t run = 0; run < 50; ++run) {
    Partitions partitions(0, stored);
    for (int read = 0; read < 3; ++read) {
      std::vector<Row> rows(random() % 20);
      std::vector<int64_t> expected;
      for (Row& row : rows) {
        row = {.split = static_cast<uint32_t>(random() % 3), .time = (run * 50) + static_cast<int64_t>(random() % 200)};
        expected.push_back(std::ranges::min(highest));
        highest[row.split] = std::max(highest[row.split], row.time);
      }
      ASSERT_EQ(partitions.read(rows, {kBehind, kCaughtUp, kBehind}), expected);
    }
    partitions.clock().save(stored);
  }
}

TEST(SourceClock, OnlyAPartitionThatIsCaughtUpAndNotHeldGoesIdle) {
  Partitions partitions(100);
  partitions.read({{0, 1}, {1, 2}, {2, 3}}, {kCaughtUp, kCaughtUp, kBehind});
  partitions.clock().splits()[1].held = true;
  partitions.clock().pass_time(100);
  EXPECT_EQ(partitions.watermark(), 1);
  partitions.clock().pass_time(100);
  EXPECT_EQ(partitions.watermark(), 2);
  partitions.read({}, {kCaughtUp, kNotRead, kBehind});
  EXPECT_EQ(partitions.watermark(), 3);
  partitions.read({}, {kBehind, kNotRead, kBehind});
  EXPECT_EQ(partitions.watermark(), 1);
}

class PacerTest : public testing::Test {
 protected:
  // Whether partition 1 is held after these rows.
  bool holds_after(const std::vector<Row>& rows, bool state_is_large = true, SplitState slow = kBehind) {
    partitions_.read(rows, {slow, kBehind, kNotRead});
    SourceClock& clock = partitions_.clock();
    clock.pass_time(1000);
    WatermarkBoard::Standing all = Pacer::standing_of(clock);
    all.group_lowest = kEndOfTime;
    pacer_.hold(clock.splits(), all, state_is_large);
    EXPECT_FALSE(clock.splits()[0].held);
    return clock.splits()[1].held;
  }

  void SetUp() override {
    ASSERT_FALSE(holds_after({{0, 1}, {1, 100}}));
    ASSERT_FALSE(holds_after({{0, 2}, {1, 101}, {1, 102}}));
    ASSERT_TRUE(holds_after({{0, 3}, {1, 103}}));
  }

 private:
  Partitions partitions_;
  Pacer pacer_{0, 2};
};

TEST_F(PacerTest, LetsGoWhenTheSlowestHasComeNear) {
  EXPECT_TRUE(holds_after({{0, 50}}));
  EXPECT_FALSE(holds_after({{0, 102}}));
}

TEST_F(PacerTest, LetsGoWhenStateIsSmall) { EXPECT_FALSE(holds_after({{0, 4}}, false)); }
TEST_F(PacerTest, LetsGoWhenTheSlowestHasNoBacklog) { EXPECT_FALSE(holds_after({{0, 4}}, true, kCaughtUp)); }
TEST_F(PacerTest, LetsGoWhenTheSlowestGivesNoRows) { EXPECT_FALSE(holds_after({})); }

}  // namespace
}  // namespace millrace
