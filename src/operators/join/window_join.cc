#include <utility>

#include "operators/join/joins.h"
#include "operators/join/pairing.h"
#include "operators/keyed/due_keys.h"
#include "operators/keyed/times.h"

namespace millrace {
namespace {

RowStore::Options right_store(JoinKind kind) {
  return {.layout = gives_pairs(kind) ? RowStore::Layout::kList : RowStore::Layout::kBag,
          .counts_matches = keeps_unmatched(kind, kRightSide),
          .timers = true};
}

// Both sides keep their rows until the window closes. The window is part of the key, so each key has one timer.
class WindowJoinOperator final : public PairingOperator {
 public:
  WindowJoinOperator(const KeyedSetup& setup, const JoinRule& rule, std::optional<Windowing> windowing)
      : PairingOperator(setup, rule),
        windowing_(std::move(windowing)),
        stores_{RowStore(host_, kLeftSide, {.timers = true}), RowStore(host_, kRightSide, right_store(rule.kind))} {}

  void process(const KeyedRows& rows) override {
    encode(rows);
    RowStore& store = stores_[rows.input];
    store.roots().prefetch(rows.keys);
    for (size_t row = 0; row < rows.size(); ++row) {
      const int64_t closes = closing_time(rows, row);
      if (closes <= host_.watermark() && closes != kEndOfTime) {
        host_.drop_late(row);
      } else if (lacks_key(row)) {
        give_alone(RowKind::kInsert, rows.input, records_[row], false);
      } else {
        store.roots().set_timer(store.add({.key = rows.keys[row], .record = records_[row]}, 0).root, closes);
      }
    }
  }

  void advance() override {
    auto& [left, right] = stores_;
    while (const StateTable::Due due = left.roots().take_due(host_.watermark())) {
      collect_keys(due.entries, keys_);
      right.roots().prefetch(keys_);
      join_keys();
      for (const StateKey& key : keys_) {
        finish_right(key);
        left.clear(key);
      }
    }
    while (const StateTable::Due due = right.roots().take_due(host_.watermark())) {
      for (const Entry* root : due.entries) {
        finish_right(root->key());
      }
    }
  }

  int64_t next_watermark_of_interest(int64_t watermark) const override {
    const bool has_grid = windowing_ && windowing_->kind != Windowing::Kind::kSession && watermark != kNoWatermark;
    return has_grid ? windowing_->next_closing_time(watermark) : watermark + 1;
  }

  void on_close(const Probe& probe) { give_alone(RowKind::kInsert, kLeftSide, probe.record, probe.matches > 0); }

 private:
  int64_t closing_time(const KeyedRows& rows, size_t row) {
    const Column* ends = windowing_ ? rows.working[rule_.null_safe.size() - 1].get() : nullptr;
    if (!windowing_ || ends->is_null(row)) {
      return kEndOfTime;
    }
    if (const int64_t end = millis_at(*ends, row); end != last_end_) {
      last_end_ = end;
      last_closing_time_ = windowing_->closing_time(end);
    }
    return last_closing_time_;
  }

  void join_keys() {
    probes_.clear();
    for (const StateKey& key : keys_) {
      candidates_.clear();
      stores_[kRightSide].find(key, candidates_);
      if (candidates_.empty() && !keeps_unmatched(rule_.kind, kLeftSide)) {
        continue;
      }
      rows_.clear();
      stores_[kLeftSide].find(key, rows_);
      for (const StoredRow& row : rows_) {
        probes_.push_back({.key = key, .record = row.record});
        offer_all(probes_.size() - 1);
      }
    }
    settle();
  }

  void finish_right(const StateKey& key) {
    rows_.clear();
    if (keeps_unmatched(rule_.kind, kRightSide)) {
      stores_[kRightSide].find(key, rows_);
    }
    for (const StoredRow& row : rows_) {
      give_alone(RowKind::kInsert, kRightSide, row.record, load<uint32_t>(row.matches) != 0);
    }
    stores_[kRightSide].clear(key);
  }

  std::optional<Windowing> windowing_;
  std::array<RowStore, 2> stores_;
  int64_t last_end_ = INT64_MIN;
  int64_t last_closing_time_ = 0;
  PodVector<StateKey> keys_;
  StoredRows rows_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_window_join(const KeyedSetup& setup, const JoinRule& rule,
                                                std::optional<Windowing> windowing) {
  return std::make_unique<WindowJoinOperator>(setup, rule, std::move(windowing));
}

}  // namespace millrace
