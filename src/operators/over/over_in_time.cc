#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "operators/keyed/due_keys.h"
#include "operators/keyed/encoded_value.h"
#include "operators/ordering/key_runs.h"
#include "operators/ordering/sorted_rows.h"
#include "operators/over/frame_results.h"
#include "operators/over/over_operators.h"
#include "operators/over/stored_rows.h"
#include "state/keyed/keyed_store.h"

namespace millrace {
namespace {

using Edge = OverFrame::Edge;

int64_t time_of(std::string_view row) { return static_cast<int64_t>(StoredRows::position(row)); }

int64_t longest_lag(const OverWindow& over) {
  int64_t longest = 0;
  for (const PlaceCall& call : over.places) {
    longest = std::max(longest, call.shifts() && !call.skips_nulls ? call.count : 0);
  }
  return longest;
}

// Gives each row once. By event time, rows wait in order for the watermark.
//
// A partition's *history* has, by their numbers from 0, the rows that are in the frame or that LAG can still reach.
class OverInTimeOperator final : public KeyedOperator {
 public:
  OverInTimeOperator(const KeyedSetup& setup, const OverWindow& over)
      : host_(setup.host),
        over_(over),
        frame_(over.frame),
        longest_lag_(longest_lag(over)),
        stored_(over, setup),
        sorted_(over.ordering, false),
        waiting_(host_.state(), "waiting", {.timers = true}),
        histories_(host_.state(), "history"),
        results_(setup, over, {.timers = frame_.measures(), .ttl_millis = setup.node.inputs[0].ttl_millis},
                 [this](Batch& rows) { host_.emit(rows); }) {
    for (const PlaceCall& call : over.places) {
      if (call.skips_nulls) {
        const std::string name = absl::StrCat("values ", latest_values_.size());
        latest_values_.try_emplace(&call, host_.state(), name);
      }
    }
    results_.partitions().on_expiry([this](Entry& partition) { forget(partition); });
  }

  void process(const KeyedRows& rows) override {
    stored_.encode(rows, host_.now());
    const std::span<KeyRuns::Run> runs = runs_.group(rows.keys);
    if (over_.ordering.by_event_time) {
      encode_sort_keys(over_.ordering, rows, sort_keys_);
      waiting_.roots().prefetch(runs_.keys());
      std::ranges::for_each(runs, [this](const KeyRuns::Run& run) { hold(run); });
      return;
    }
    results_.partitions().prefetch(runs_.keys());
    for (const auto& [key, run] : runs) {
      Partition partition = open(key);
      for (const uint32_t index : run) {
        const std::string_view row = stored_.row(index);
        enter(partition, row);
        give(partition, row, false);
      }
      results_.save(partition.entry, partition.progress);
      keep_until(partition.entry, host_.now());
    }
    results_.flush();
  }

  void advance() override {
    for_each_due(
        waiting_.roots(), host_.watermark(), [this](const StateKey& key) { give_due(key); },
        [this] { results_.flush(); });
    if (over_.ordering.by_event_time) {
      forget_due(host_.watermark());
    }
  }

  void tick() override {
    if (!over_.ordering.by_event_time) {
      forget_due(host_.now());
    }
  }

 private:
  struct Partition {
    Entry& entry;
    SortedMap history;
    OverProgress progress;
    int64_t entered = 0;
  };

  Partition open(const StateKey& key) {
    Entry& entry = results_.open(key);
    const OverProgress progress = FrameResults::progress(entry);
    return {.entry = entry, .history = histories_.open(key), .progress = progress, .entered = progress.numbers.row};
  }

  // As in Flink, a frame with a start takes a row behind the watermark, unless its partition has given a later one.
  bool is_late(const StateKey& key, int64_t time) {
    if (time > host_.watermark()) {
      return false;
    }
    if (over_.has_calls() && !frame_.slides()) {
      return true;
    }
    const Entry* partition = results_.partitions().find(key);
    const OverProgress progress = partition != nullptr ? FrameResults::progress(*partition) : OverProgress();
    return progress.numbers.row > 0 && time <= progress.last_time;
  }

  void hold(const KeyRuns::Run& run) {
    SortedMap waiting = waiting_.open(run.key);
    for (const uint32_t index : run.rows) {
      const std::string_view row = stored_.row(index);
      if (is_late(run.key, time_of(row))) {
        host_.drop_late(index);
        continue;
      }
      sorted_.add(waiting, sort_keys_[index], row);
      waiting_.roots().wake_by(*waiting.root(), time_of(row));
      if (frame_.measures()) {
        keep_until(results_.open(run.key), time_of(row));
      }
    }
  }

  // A partition is forgotten some time after its last row has left the RANGE. Flink's margin decides what is late.
  void keep_until(Entry& partition, int64_t time) {
    const Int128 range = -frame_.from.offset;
    if (frame_.measures() && StateTable::timer(partition) <= time + range) {
      const Int128 end = frame_.slides() ? time + range + (range / 2) + 1 : kEndOfTime;
      results_.partitions().set_timer(partition, static_cast<int64_t>(std::min<Int128>(end, kEndOfTime)));
    }
  }

  void forget(Entry& partition) {
    histories_.open(partition.key()).clear();
    for (auto& [call, maps] : latest_values_) {
      maps.open(partition.key()).clear();
    }
    results_.clear(partition);
  }

  void forget_due(int64_t time) {
    while (const StateTable::Due due = frame_.measures() ? results_.partitions().take_due(time) : StateTable::Due()) {
      for (Entry* partition : due.entries) {
        forget(*partition);
        results_.partitions().erase(*partition);
      }
    }
  }

  void give_due(const StateKey& key) {
    while (give_some(key)) {
      results_.flush();
      host_.state().release_if_grown();
    }
  }

  // Says whether it has stopped to flush.
  bool give_some(const StateKey& key) {
    SortedMap waiting = waiting_.open(key);
    Partition partition = open(key);
    const int64_t given_before = partition.entered;
    SortedMap::Cursor at = waiting.first();
    while (at && time_of(at.value()) <= host_.watermark() && !results_.is_full()) {
      give_tie(partition, at);
    }
    results_.save(partition.entry, partition.progress);
    if (!at) {
      waiting.clear();
      return false;
    }
    const int64_t next = time_of(at.value());
    for (int64_t left = partition.entered - given_before; left > 0; --left) {
      waiting.erase(waiting.first());
    }
    if (next > host_.watermark()) {
      waiting_.roots().set_timer(*waiting.root(), next);
    }
    return next <= host_.watermark();
  }

  // Gives the rows with the cursor's sort key, and moves it past them.
  void give_tie(Partition& partition, SortedMap::Cursor& at) {
    const std::string_view sort_key = SortedRows::sort_key_of(at.key());
    const bool are_peers = !over_.ordering.by_arrival;
    const bool enter_together = are_peers && frame_.to.kind != Edge::Kind::kRows;
    for (SortedMap::Cursor peer = at; enter_together && peer && peer.key().starts_with(sort_key); peer.next()) {
      enter(partition, peer.value());
    }
    partition.progress.last_time = time_of(at.value());
    for (bool is_first = true; at && at.key().starts_with(sort_key); at.next(), is_first = false) {
      if (!enter_together) {
        enter(partition, at.value());
      }
      give(partition, at.value(), are_peers && !is_first);
    }
  }

  void enter(Partition& partition, std::string_view row) {
    if (frame_.slides() || longest_lag_ > 0) {
      partition.history.put(SortableNumber(partition.entered).bytes(), stored_.without_carried(row));
    }
    ++partition.entered;
    results_.enter(partition.entry, stored_.arguments(row));
  }

  void give(Partition& partition, std::string_view row, bool is_peer) {
    RowNumbers& numbers = partition.progress.numbers;
    numbers.count(is_peer);
    slide(partition, row);
    places_.clear();
    for (const PlaceCall& call : over_.places) {
      if (call.skips_nulls) {
        lag_among_values(partition, row, call);
        continue;
      }
      const std::optional<Ranking> ranking = call.ranking();
      append(places_, ranking ? EncodedValue(numbers[*ranking]).bytes() : lag(partition, row, call));
    }
    results_.give(partition.entry, stored_.carried(row), view(places_));
    const int64_t first_needed =
        std::min(frame_.slides() ? partition.progress.left : INT64_MAX, numbers.row - longest_lag_);
    for (auto at = partition.history.first(); at && SortableNumber::read(at.key().data()) < first_needed;
         at = partition.history.first()) {
      partition.history.erase(at);
    }
  }

  // Takes out of the frame what lies before its start.
  void slide(Partition& partition, std::string_view row) {
    OverProgress& progress = partition.progress;
    const Edge& from = frame_.from;
    const Int128 first = from.kind == Edge::Kind::kPeers  ? progress.numbers.rank - 1
                         : from.kind == Edge::Kind::kRows ? progress.numbers.row - 1 + from.offset
                                                          : progress.numbers.row - 1;
    for (; frame_.slides() && progress.left < first; ++progress.left) {
      const std::string_view oldest = partition.history.find(SortableNumber(progress.left).bytes()).value();
      if (from.kind == Edge::Kind::kDistance && time_of(oldest) >= time_of(row) + from.offset) {
        return;
      }
      results_.leave(partition.entry, stored_.arguments(oldest));
    }
  }

  std::string_view lag(Partition& partition, std::string_view row, const PlaceCall& call) const {
    const int64_t number = partition.progress.numbers.row - 1 - call.count;
    if (number < 0) {
      return otherwise(row, call);
    }
    return stored_.operand(call.count == 0 ? row : partition.history.find(SortableNumber(number).bytes()).value(),
                           call.value);
  }

  // Appends the result to `places_`, and then remembers the row's value.
  void lag_among_values(const Partition& partition, std::string_view row, const PlaceCall& call) {
    SortedMap latest = latest_values_.at(&call).open(partition.entry.key());
    const bool is_full = std::cmp_equal(latest.size(), call.count);
    append(places_, is_full ? latest.first().value() : otherwise(row, call));
    if (const std::string_view value = stored_.operand(row, call.value); value != kEncodedNull) {
      latest.put(SortableNumber(partition.progress.numbers.row).bytes(), value);
      if (is_full) {
        latest.erase(latest.first());
      }
    }
  }

  std::string_view otherwise(std::string_view row, const PlaceCall& call) const {
    return call.otherwise ? stored_.operand(row, *call.otherwise) : kEncodedNull;
  }

  KeyedHost& host_;
  const OverWindow& over_;
  const OverFrame& frame_;
  int64_t longest_lag_;
  StoredRows stored_;
  SortedRows sorted_;
  SortedMaps waiting_;
  SortedMaps histories_;
  std::map<const PlaceCall*, SortedMaps> latest_values_;  // For each LAG with IGNORE NULLS, as many as it counts.
  FrameResults results_;
  KeyRuns runs_;
  EncodedRows sort_keys_;
  Bytes places_;
};

}  // namespace

std::unique_ptr<KeyedOperator> make_over_in_time(const KeyedSetup& setup, const OverWindow& over) {
  return std::make_unique<OverInTimeOperator>(setup, over);
}

}  // namespace millrace
