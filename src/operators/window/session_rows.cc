#include "planner/window/session_rows.h"

#include <array>
#include <string>

#include "core/row_codec.h"
#include "operators/keyed/times.h"
#include "operators/window/window_operator.h"
#include "operators/window/window_operators.h"
#include "state/keyed/sorted_map.h"

namespace millrace {
namespace {

// Each key has a map of its waiting rows. An item's key is the row's time, then for input that updates the row as a
// key, and then a number that keeps equal ones in order.
//
// The timer is where the first session ends, as far as it has been followed.
class SessionRowsOperator final : public WindowOperator {
 public:
  SessionRowsOperator(const KeyedSetup& setup, const SessionRows& operation)
      : WindowOperator(setup, *operation.windowing),
        updates_(setup.node.inputs[0].updates),
        maps_(host_.state(), "rows", {.timers = true}) {}

 private:
  // Of the rows whose time is not after `time`.
  static SortedMap::Cursor last_by(SortedMap& map, int64_t time) { return map.floor(SortableNumber(time + 1).bytes()); }

  void add(const KeyedRows& rows, std::span<const Timestamp> places) override {
    values_.encode(rows.carried, rows.size());
    identities_.encode_keys(rows.carried.first(updates_ ? rows.carried.size() : 0), rows.size());
    maps_.roots().prefetch(rows.keys);
    for (size_t row = 0; row < rows.size(); ++row) {
      SortedMap map = maps_.open(rows.keys[row]);
      const int64_t time = to_millis(places[row]);
      item_.assign(SortableNumber(time).bytes()).append(identities_[row]);
      if (!(is_retraction(rows.batch.kinds[row]) ? remove(map) : insert(map, time, values_[row]))) {
        host_.drop_late(row);
      }
    }
  }

  bool is_late(SortedMap& map, int64_t time) const {
    if (time + gap_ > closed() || windowing_.processing_time) {
      return false;
    }
    const SortedMap::Cursor near = last_by(map, time + gap_);
    return !near || time_at(near) + gap_ < time;
  }

  // Each returns false if the row's session has closed.
  bool insert(SortedMap& map, int64_t time, std::string_view row) {
    if (is_late(map, time)) {
      return false;
    }
    const size_t prefix = item_.size();
    const SortedMap::Cursor last = map.floor(item_.append(SortableNumber(INT64_MAX).bytes()));
    item_.resize(prefix);
    const bool has_equal = last && last.key().starts_with(item_);
    const SortableNumber number(has_equal ? SortableNumber::read(last.key().data() + prefix) + 1 : 0);
    map.put(item_.append(number.bytes()), row);
    maps_.roots().wake_by(*map.root(), time + gap_);
    return true;
  }

  bool remove(SortedMap& map) {
    const SortedMap::Cursor at = map.lower_bound(item_);
    if (!at || !at.key().starts_with(item_)) {
      return false;
    }
    map.erase(at);
    start_over(map);
    return true;
  }

  void start_over(SortedMap& map) {
    if (!map.empty()) {
      maps_.roots().set_timer(*map.root(), time_at(map.first()) + gap_);
    }
  }

  void fire() override {
    while (const StateTable::Due due = maps_.roots().take_due(closed())) {
      for (Entry* root : due.entries) {
        SortedMap map = maps_.open(*root);
        if (const int64_t end = time_at(last_by(map, due.time)) + gap_; end > due.time) {
          maps_.roots().set_timer(*root, end);
        } else {
          give_session(map, end);
        }
      }
    }
  }

  void give_session(SortedMap& map, int64_t end) {
    bounds_[0]->clear();
    bounds_[0]->append(Timestamp::from_millis(time_at(map.first())));
    bounds_[0]->append(Timestamp::from_millis(end));
    values_.encode(bounds_, 2);
    for (SortedMap::Cursor at = map.first(); at && time_at(at) < end; at = map.first()) {
      host_.rows().add(RowKind::kInsert, {at.value(), values_[0], values_[1]});
      map.erase(at);
    }
    start_over(map);
  }

  const int64_t gap_ = windowing_.size;
  bool updates_;
  SortedMaps maps_;
  EncodedRows values_;
  EncodedRows identities_;
  std::string item_;
  std::array<ColumnPtr, 1> bounds_ = {std::make_shared<Column>(window_bound_type())};
};

}  // namespace

std::unique_ptr<KeyedOperator> make_session_rows(const KeyedSetup& setup, const SessionRows& operation) {
  return std::make_unique<SessionRowsOperator>(setup, operation);
}

}  // namespace millrace
