#include <algorithm>
#include <ranges>

#include "operators/keyed/due_keys.h"
#include "operators/ordering/key_runs.h"
#include "operators/ordering/sorted_rows.h"
#include "operators/over/over_operators.h"
#include "operators/over/partition_walk.h"
#include "state/keyed/keyed_store.h"

// OVER where all rows of a partition have to be kept.
namespace millrace {
namespace {

using enum RowKind;

class PartitionsOperator : public KeyedOperator {
 public:
  void process(const KeyedRows& rows) final {
    stored_.encode(rows, host_.now());
    encode_sort_keys(over_.ordering, rows, sort_keys_);
    const std::span<KeyRuns::Run> runs = runs_.group(rows.keys);
    rows_.roots().prefetch(runs_.keys());
    for (const KeyRuns::Run& run : runs) {
      update(run, rows);
    }
    results_.flush();
  }

 protected:
  PartitionsOperator(const KeyedSetup& setup, const OverWindow& over)
      : host_(setup.host),
        over_(over),
        retracts_(setup.node.inputs[0].updates),
        stored_(over, setup),
        sorted_(over.ordering, retracts_),
        rows_(host_.state(), "rows", {.timers = over.ordering.batch_mode}),
        results_(setup, over, {.ttl_millis = setup.node.inputs[0].ttl_millis}, [this](Batch& rows) { deliver(rows); }),
        parts_{.over = over, .stored = stored_, .rows = rows_, .results = results_, .store = host_.state()} {}

  virtual void update(const KeyRuns::Run& run, const KeyedRows& rows) = 0;
  virtual void deliver(Batch& rows) = 0;

  // Gives the row's item key, or nothing for the retraction of an unknown row.
  std::string_view apply(SortedMap& map, const KeyedRows& rows, uint32_t row) {
    return is_retraction(rows.batch.kinds[row]) ? sorted_.remove(map, sort_keys_[row], stored_.row(row))
                                                : sorted_.add(map, sort_keys_[row], stored_.row(row));
  }

  KeyedHost& host_;
  const OverWindow& over_;
  bool retracts_;
  StoredRows stored_;
  SortedRows sorted_;
  SortedMaps rows_;
  FrameResults results_;
  PartitionWalk::Parts parts_;
  EncodedRows sort_keys_;

 private:
  KeyRuns runs_;
};

class BatchOperator final : public PartitionsOperator {
 public:
  BatchOperator(const KeyedSetup& setup, const OverWindow& over) : PartitionsOperator(setup, over) {}

  void advance() override {
    const auto give = [this](const StateKey& key) {
      results_.erase_after_flush(PartitionWalk(parts_, key, "", count_rows(key)).run());
      rows_.open(key).clear();
    };
    for_each_due(rows_.roots(), host_.watermark(), give, [this] { results_.flush(); });
  }

 private:
  void update(const KeyRuns::Run& run, const KeyedRows& rows) override {
    SortedMap map = rows_.open(run.key);
    for (const uint32_t row : run.rows) {
      apply(map, rows, row);
    }
    if (!map.empty()) {
      rows_.roots().set_timer(*map.root(), kEndOfTime);
    }
  }

  void deliver(Batch& rows) override { host_.emit(rows); }

  // With retractions, a map has more items than rows.
  int64_t count_rows(const StateKey& key) {
    if (!retracts_) {
      return static_cast<int64_t>(rows_.open(key).size());
    }
    int64_t count = 0;
    for (RowScan scan(rows_, key); scan; scan.next()) {
      if (++count % RowScan::kRowsBetweenReleases == 0) {
        scan.park();
        results_.flush();
        host_.state().release_if_grown();
        scan.resume();
      }
    }
    return count;
  }
};

// Remembers what it has given for each row, under the row's item key. Rows that sort after all others go on from the
// partition's progress; any other change makes it walk the whole partition, once for the batch.
class RevisingOperator final : public PartitionsOperator {
 public:
  RevisingOperator(const KeyedSetup& setup, const OverWindow& over)
      : PartitionsOperator(setup, over), given_(host_.state(), "given") {
    parts_.on_give = [this](std::string_view item) {
      append(items_, item);
      awaited_.push_back({.key = key_, .item_end = items_.size()});
    };
    results_.partitions().on_expiry([this](Entry& partition) {
      rows_.open(partition.key()).clear();
      given_.open(partition.key()).clear();
      results_.clear(partition);
    });
  }

 private:
  struct Awaited {
    StateKey key;
    size_t item_end = 0;
  };

  void update(const KeyRuns::Run& run, const KeyedRows& rows) override {
    key_ = run.key;
    SortedMap map = rows_.open(key_);
    const std::string_view least =
        std::ranges::min(run.rows | std::views::transform([this](uint32_t row) { return sort_keys_[row]; }));
    const bool appends = !SortedRows::is_row(map.lower_bound(least));
    for (const uint32_t row : run.rows) {
      const std::string_view item = apply(map, rows, row);
      if (is_retraction(rows.batch.kinds[row])) {
        take_back(key_, item);
      }
    }
    Entry& partition = results_.open(key_);
    if (map.empty()) {
      results_.erase_after_flush(partition);
      return;
    }
    if (!appends) {
      results_.clear(partition);
      results_.save(partition, {});
    } else if (!SortedRows::is_row(map.lower_bound(least))) {
      return;
    }
    PartitionWalk(parts_, key_, appends ? least : "", INT64_MAX).run();
  }

  void take_back(const StateKey& key, std::string_view item) {
    SortedMap given = given_.open(key);
    if (const SortedMap::Cursor at = given.find(item)) {
      host_.rows().add(kDelete, {at.value()});
      given.erase(at);
    }
  }

  void deliver(Batch& rows) override {
    encoded_.encode(rows.columns, rows.rows());
    size_t row = 0;
    size_t start = 0;
    for (size_t i = 0; i < awaited_.size(); ++i) {
      const auto& [key, item_end] = awaited_[i];
      const std::string_view item(items_.data() + start, item_end - start);
      const bool has_failed = row == rows.rows() || rows.origins[row].record != i;
      has_failed ? take_back(key, item) : revise(key, item, encoded_[row++]);
      start = item_end;
    }
    awaited_.clear();
    items_.clear();
  }

  void revise(const StateKey& key, std::string_view item, std::string_view row) {
    SortedMap given = given_.open(key);
    const SortedMap::Cursor at = given.find(item);
    if (at && at.value() == row) {
      return;
    }
    if (at) {
      host_.rows().add(kUpdateBefore, {at.value()});
    }
    host_.rows().add(at ? kUpdateAfter : kInsert, {row});
    given.put(item, row);
  }

  SortedMaps given_;
  StateKey key_;
  PodVector<Awaited> awaited_;
  Bytes items_;
  EncodedRows encoded_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_over_partitions(const KeyedSetup& setup, const OverWindow& over) {
  if (over.ordering.batch_mode) {
    return std::make_unique<BatchOperator>(setup, over);
  }
  return std::make_unique<RevisingOperator>(setup, over);
}

}  // namespace millrace
