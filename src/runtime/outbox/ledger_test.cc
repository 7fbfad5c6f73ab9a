#include "runtime/outbox/ledger.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "runtime/outbox/halve.h"
#include "state/spool.h"

namespace millrace {
namespace {

using testing::ElementsAre;

// One run of a job that copies the numbers 0, 1, 2, ... to each of its sinks.
class Copier {
 public:
  Copier(std::shared_ptr<Storage> disk, const std::vector<FlushPolicy>& policies,
         Ledger::Limits limits = {.outbox_bytes = 1 << 20})
      : store_(std::move(disk), false),
        spool_(store_, policies.size()),
        sinks_(policies.size()),
        next_(stored_number(store_.draft().jobs["main"].sources["in"], "next").value_or(0)),
        ledger_(store_, store_.draft().jobs["main"], infos(policies), limits, 0) {}

  Ledger& ledger() { return ledger_; }
  int64_t next() const { return next_; }

  void read(int count) {
    Batch batch(schema());
    for (int i = 0; i < count; ++i, ++next_) {
      batch.columns[0]->append(next_);
      batch.finish_row({.offset = next_});
    }
    for (size_t sink = 0; sink < sinks_; ++sink) {
      spool_.add(sink, batch);
    }
  }

  // Moves the clock on, and commits if that is due.
  bool tick(int64_t millis) {
    now_ += millis;
    Ledger::Backlog backlog{.moved = spool_.rows(0) > 0, .rows = std::vector(sinks_, spool_.rows(0))};
    const bool due = ledger_.millis_to_epoch(backlog, now_) == 0;
    if (due) {
      commit();
    }
    return due;
  }
  void commit() {
    ledger_.commit({{.source = "in", .moved = {{"next", absl::StrCat(next_)}}, .pieces = spool_.finish()}}, now_);
  }

  std::optional<Delivery> take(size_t sink = 0) {
    const std::optional<Ledger::Handout> handout = ledger_.take_delivery(sink);
    if (!handout) {
      return std::nullopt;
    }
    Delivery delivery{.id = handout->delivery.id, .schema = schema(), .maybe_sent = handout->maybe_sent};
    load_rows(store_.storage(), handout->delivery, delivery.batches);
    return delivery;
  }

  void halve(const std::optional<Delivery>& taken) {
    ledger_.replace_with_halves(0, write_halves(taken.value_or(Delivery()), {}, store_));
  }

  std::optional<int64_t> delivered() {
    const auto positions = ledger_.take_delivered_positions();
    return positions ? stored_number(positions->at("in"), "next") : std::nullopt;
  }

 private:
  static Schema schema() { return {{"n", Type::bigint()}}; }
  static std::vector<Ledger::SinkInfo> infos(const std::vector<FlushPolicy>& policies) {
    std::vector<Ledger::SinkInfo> sinks;
    sinks.reserve(policies.size());
    for (const FlushPolicy& policy : policies) {
      sinks.push_back({.key = absl::StrCat(sinks.size()), .schema = schema(), .policy = policy});
    }
    return sinks;
  }

  CheckpointStore store_;
  Spool spool_;
  size_t sinks_;
  int64_t next_;
  int64_t now_ = 0;
  Ledger ledger_;
};

std::vector<int64_t> numbers(const std::optional<Delivery>& delivery) {
  std::vector<int64_t> all;
  for (const Batch& batch : delivery.value_or(Delivery()).batches) {
    all.append_range(batch.column(0).values<int64_t>());
  }
  return all;
}

TEST(Ledger, RowsThatArriveDuringAFlushJoinTheNext) {
  Copier run(make_memory_storage(), {{.trigger_rows = 2}});
  run.read(1);
  EXPECT_FALSE(run.tick(500));
  run.read(1);
  EXPECT_TRUE(run.tick(0));
  EXPECT_THAT(numbers(run.take()), ElementsAre(0, 1));
  run.read(2);
  run.tick(1000);
  run.read(2);
  EXPECT_FALSE(run.take().has_value());
  EXPECT_EQ(run.delivered(), std::nullopt);

  run.ledger().acknowledge(0);
  EXPECT_FALSE(run.tick(Ledger::kEpochSpacingMillis - 1));
  EXPECT_FALSE(run.take().has_value());
  EXPECT_TRUE(run.tick(1));
  EXPECT_EQ(run.delivered(), 2);
  EXPECT_THAT(numbers(run.take()), ElementsAre(2, 3, 4, 5));
}

TEST(Ledger, EachSinkFollowsItsOwnIntervalOrTheCheckpoint) {
  Copier run(make_memory_storage(), {{.interval_millis = 2000}, {}},
             {.checkpoint_interval_millis = 5000, .outbox_bytes = 1 << 20});
  EXPECT_FALSE(run.tick(2500));
  run.read(1);
  run.tick(1499);
  EXPECT_FALSE(run.take(0).has_value());
  run.tick(100);
  EXPECT_THAT(numbers(run.take(0)), ElementsAre(0));
  run.ledger().acknowledge(0);
  run.tick(900);
  EXPECT_FALSE(run.take(1).has_value());
  EXPECT_EQ(run.delivered(), std::nullopt);
  run.tick(100);
  EXPECT_THAT(numbers(run.take(1)), ElementsAre(0));
}

TEST(Ledger, HalvesGoOutWithoutTheSpacingOfEpochs) {
  Copier run(make_memory_storage(), {{.trigger_rows = 4}});
  run.read(4);
  run.commit();
  run.halve(run.take());
  run.read(4);
  EXPECT_FALSE(run.take().has_value());
  for (const int64_t first : {0, 2}) {
    run.ledger().record_outcomes();
    EXPECT_THAT(numbers(run.take()), ElementsAre(first, first + 1));
    run.ledger().acknowledge(0);
  }
  run.ledger().record_outcomes();
  EXPECT_FALSE(run.tick(Ledger::kEpochSpacingMillis - 1));
  EXPECT_FALSE(run.take().has_value());
  EXPECT_TRUE(run.tick(1));
  EXPECT_EQ(run.delivered(), 4);
  EXPECT_THAT(numbers(run.take()), ElementsAre(4, 5, 6, 7));
}

TEST(Ledger, HalvesDoNotMakeAnotherSinkMissItsInterval) {
  Copier run(make_memory_storage(), {{.trigger_rows = 2}, {.trigger_rows = 2, .interval_millis = 1050}});
  run.read(2);
  EXPECT_TRUE(run.tick(1000));
  EXPECT_THAT(numbers(run.take(1)), ElementsAre(0, 1));
  run.ledger().acknowledge(1);
  run.read(1);
  EXPECT_FALSE(run.tick(50));
  run.halve(run.take());
  run.ledger().record_outcomes();
  EXPECT_TRUE(run.tick(50));
  EXPECT_THAT(numbers(run.take(1)), ElementsAre(2));
}

TEST(Ledger, ADeadLetterBehindLaterOnesHoldsItsPositionBack) {
  Copier run(make_memory_storage(), {{.trigger_rows = 1}, {.trigger_rows = 1}});
  run.read(1);
  run.commit();
  EXPECT_THAT(numbers(run.take(0)), ElementsAre(0));
  EXPECT_THAT(numbers(run.take(1)), ElementsAre(0));
  run.ledger().acknowledge(1);
  run.read(1);
  run.commit();
  run.ledger().set_aside(0, 1, {.rows = 1});
  run.commit();
  EXPECT_EQ(run.delivered(), std::nullopt);
}

TEST(Ledger, AFullOutboxIsFlushedWithoutATrigger) {
  Copier run(make_memory_storage(), {{}}, {.outbox_bytes = 1000});
  run.read(200);
  run.tick(1000);
  EXPECT_TRUE(run.ledger().full({}));
  run.tick(100);
  EXPECT_EQ(numbers(run.take()).size(), 200);
  run.ledger().acknowledge(0);
  run.tick(100);
  EXPECT_FALSE(run.ledger().full({}));
}

TEST(Ledger, ASinkThatIsDownDoesNotMakeAnotherFlushAtEveryEpoch) {
  Copier run(make_memory_storage(), {{.trigger_rows = 1}, {}}, {.outbox_bytes = 4000});
  int flushes = 0;
  while (!run.ledger().full({})) {
    run.read(1);
    run.tick(1000);
    if (run.take(1)) {
      run.ledger().acknowledge(1);
      ++flushes;
    }
  }
  EXPECT_GE(flushes, 1);
  EXPECT_LE(flushes, run.next() / 20);
}

}  // namespace
}  // namespace millrace
