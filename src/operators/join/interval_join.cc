#include <algorithm>

#include "operators/join/joins.h"
#include "operators/join/pairing.h"
#include "operators/keyed/times.h"

namespace millrace {
namespace {

// Each side keeps a key's rows in the order of their times, for as long as a row of the other side could match them.
// A value is the record, after a count of its matches if unmatched rows are in the result.
class IntervalJoinOperator final : public PairingOperator {
 public:
  IntervalJoinOperator(const KeyedSetup& setup, const JoinRule& rule, TimeBounds bounds)
      : PairingOperator(setup, rule),
        by_clock_(bounds.processing_time),
        reach_{-bounds.lower, bounds.upper},
        maps_{SortedMaps(host_.state(), "left", {.timers = true}),
              SortedMaps(host_.state(), "right", {.timers = true})} {}

  void process(const KeyedRows& rows) override {
    probing_ = rows.input;
    times_ = by_clock_ ? nullptr : rows.working[rule_.null_safe.size()].get();
    encode(rows);
    maps_[kLeftSide].roots().prefetch(rows.keys);
    maps_[kRightSide].roots().prefetch(rows.keys);
    probes_.clear();
    for (uint32_t row = 0; row < rows.size(); ++row) {
      probes_.push_back({.key = rows.keys[row], .record = records_[row], .row = row});
      if (can_match(row)) {
        offer_partners(row);
      }
      close(row);
    }
    settle();
  }

  void advance() override { expire(); }
  void tick() override { expire(); }

  // A row leaves no later than the watermark passes its reach.
  int64_t output_watermark(int64_t watermark) const override {
    return by_clock_ ? watermark : watermark - std::max({reach_[0], reach_[1], int64_t{0}}) - 1;
  }

  void on_close(const Probe& probe) {
    const bool possible = can_match(probe.row);
    if (possible && time_of(probe.row) + reach_[probing_] >= clock()) {
      keep(probe);
    } else if (keeps_unmatched(rule_.kind, probing_)) {
      give_alone(RowKind::kInsert, probing_, probe.record, probe.matches > 0);
    } else if (possible && probe.matches == 0 && time_of(probe.row) < clock()) {
      host_.drop_late(probe.row);
    }
  }

 private:
  int64_t clock() const { return by_clock_ && host_.watermark() != kEndOfTime ? host_.now() : host_.watermark(); }
  int64_t time_of(size_t row) const { return by_clock_ ? host_.now() : millis_at(*times_, row); }
  bool can_match(size_t row) const { return !lacks_key(row) && (by_clock_ || !times_->is_null(row)); }
  size_t count_bytes(size_t side) const { return keeps_unmatched(rule_.kind, side) ? sizeof(uint32_t) : 0; }

  void offer_partners(size_t row) {
    const size_t other = 1 - probing_;
    SortedMap map = maps_[other].open(probes_[row].key);
    if (map.empty()) {
      return;
    }
    const int64_t time = time_of(row);
    const size_t count = count_bytes(other);
    for (SortedMap::Cursor at = map.lower_bound(SortableNumber(time - reach_[other]).bytes());
         at && time_at(at) <= time + reach_[probing_]; at.next()) {
      const bool is_unmatched = count > 0 && load<uint32_t>(at.value().data()) == 0;
      offer(row, {.record = at.value().substr(count), .matches = is_unmatched ? map.edit(at) : nullptr});
    }
  }

  void keep(const Probe& probe) {
    std::string_view value = probe.record;
    if (count_bytes(probing_) > 0) {
      value = value_.assign(bytes_of(probe.matches)).append(probe.record);
    }
    SortedMap map = maps_[probing_].open(probe.key);
    put_by_time(map, time_of(probe.row), value);
    maps_[probing_].roots().wake_by(*map.root(), time_of(probe.row) + reach_[probing_] + 1);
  }

  void expire() {
    for (const size_t side : {kLeftSide, kRightSide}) {
      while (const StateTable::Due due = maps_[side].roots().take_due(clock())) {
        const int64_t through = clock() == kEndOfTime ? kEndOfTime : clock() - reach_[side] - 1;
        for (Entry* root : due.entries) {
          expire(side, *root, through);
        }
      }
    }
  }

  void expire(size_t side, Entry& root, int64_t through) {
    SortedMap map = maps_[side].open(root);
    if (const size_t count = count_bytes(side); count > 0) {
      for (SortedMap::Cursor at = map.first(); at && time_at(at) <= through; at.next()) {
        give_alone(RowKind::kInsert, side, at.value().substr(count), load<uint32_t>(at.value().data()) > 0);
      }
    }
    erase_through(map, through);
    if (!map.empty()) {
      maps_[side].roots().set_timer(*map.root(), time_at(map.first()) + reach_[side] + 1);
    }
  }

  bool by_clock_;
  std::array<int64_t, 2> reach_;  // By side: how much later than a row its partners may be.
  std::array<SortedMaps, 2> maps_;
  const Column* times_ = nullptr;
  std::string value_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_interval_join(const KeyedSetup& setup, const JoinRule& rule, TimeBounds bounds) {
  return std::make_unique<IntervalJoinOperator>(setup, rule, bounds);
}

}  // namespace millrace
