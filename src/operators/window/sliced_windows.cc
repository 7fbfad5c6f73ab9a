#include <algorithm>
#include <string_view>
#include <utility>

#include "operators/keyed/times.h"
#include "operators/window/panes.h"
#include "operators/window/window_operator.h"
#include "operators/window/window_operators.h"
#include "state/keyed/sorted_map.h"

// HOP and CUMULATE. A pane is a slice, and its number is the slice's end. Each key has a map of the ends of its slices,
// whose timer is the end of its next window with rows.
//
// A *straggler* is a row whose first window has closed, and whose last has not.
namespace millrace {
namespace {

class SlicedWindows : public WindowOperator {
 public:
  SlicedWindows(const KeyedSetup& setup, const WindowAggregate& operation)
      : WindowOperator(setup, operation.windowing),
        panes_(setup, operation),
        slices_(host_.state(), "slices", {.timers = true}) {}

 protected:
  virtual void place_straggler(const KeyedRows& rows, size_t row, int64_t slice) = 0;
  // Calls Panes::give() for one window of some keys, which have rows in it.
  virtual void give_windows(std::span<Entry* const> roots, int64_t start, int64_t end) = 0;
  // Is called before the first slice of a key is erased.
  virtual void leave(SortedMap& /*map*/, Entry& /*slice*/) {}

  void accumulate(const KeyedRows& rows) {
    panes_.accumulate(rows, [&](const StateKey& key, int64_t slice, Entry& /*pane*/, bool is_new) {
      if (is_new) {
        SortedMap map = slices_.open(key);
        list(map, slice);
      }
    });
  }

  void list(SortedMap& map, int64_t slice) {
    map.put(SortableNumber(slice).bytes(), "");
    slices_.roots().wake_by(*map.root(), windowing_.first_end(std::max(closed(), slice - 1)));
  }

  // Whether the clock may be behind what a key has given already, as when it is set back between two runs.
  bool distrusts_clock_ = false;
  Panes panes_;
  SortedMaps slices_;

 private:
  // Windows are made so many at a time, so that their panes stay in the processor's cache.
  static constexpr size_t kKeysAtOnce = 256;

  void add(const KeyedRows& rows, std::span<const Timestamp> places) final {
    const int64_t last_closed = windowing_.first_end(closed()) - windowing_.step;
    const bool has_gaps = windowing_.step > windowing_.size;
    for (size_t row = 0; row < rows.size(); ++row) {
      int64_t slice = to_millis(places[row]);
      if (has_gaps && windowing_.last_end(slice - 1) < slice) {
        continue;
      }
      if (distrusts_clock_) {
        const Entry* root = slices_.roots().find(rows.keys[row]);
        slice = root != nullptr ? std::max(slice, StateTable::timer(*root)) : slice;
      }
      if (slice > last_closed) [[likely]] {
        panes_.place(rows, row, slice);
      } else if (windowing_.processing_time) {
        // The clock has passed the row on its way here, so it is processed in the first slice that no window has taken.
        const int64_t next = std::max(last_closed, windowing_.start_of(last_closed + windowing_.step));
        panes_.place(rows, row, windowing_.slice_end(next));
      } else if (windowing_.last_end(slice - 1) > last_closed) {
        place_straggler(rows, row, slice);
      } else {
        host_.drop_late(row);
      }
    }
    accumulate(rows);
  }

  void fire() final {
    while (const StateTable::Due due = slices_.roots().take_due(closed())) {
      for (std::span<Entry* const> left = due.entries; !left.empty();) {
        const std::span<Entry* const> roots = left.first(std::min(left.size(), kKeysAtOnce));
        left = left.subspan(roots.size());
        give_windows(roots, windowing_.start_of(due.time), due.time);
        panes_.collect();
        move_on(roots, due.time + windowing_.step);
      }
      panes_.erase_spares();
    }
    panes_.flush();
  }

  // Erases the slices before the window that ends at `next`, and sets the timers.
  void move_on(std::span<Entry* const> roots, int64_t next) {
    const int64_t start = windowing_.start_of(next);
    for (Entry* root : roots) {
      for (SortedMap map = slices_.open(*root); !map.empty();) {
        const SortedMap::Cursor first = map.first();
        const int64_t slice = time_at(first);
        if (slice > start) {
          slices_.roots().set_timer(*root, slice <= next ? next : windowing_.first_end(slice - 1));
          break;
        }
        Entry& pane = *panes_.find(root->key(), slice);
        leave(map, pane);
        panes_.erase(pane);
        map.erase(first);
      }
    }
  }
};

// A window of few slices is made by merging them all. So is one whose panes grow with their rows, or lose rows.
//
// Any other is made of two panes, however many slices it has. Time is cut into *blocks* as long as a window, so a
// window is the tail of one block and the head of the next. Invariants:
// 1. A slice in a block that has closed holds its own rows and those of the block's later slices.
// 2. The pane kHead holds the rows of the closed slices of the next block. It is there only if there are any.
//
// With COUNT(DISTINCT) a window *slides* instead: the pane kValues has the distinct values of the slices that have been
// in a window, which the map marks with kEntered. So a value is handled only as its slice enters and leaves.
class Hop final : public SlicedWindows {
 public:
  Hop(const KeyedSetup& setup, const WindowAggregate& operation)
      : SlicedWindows(setup, operation),
        in_blocks_(panes_.are_small() && !setup.node.inputs[0].updates && windowing_.size % windowing_.step == 0 &&
                   windowing_.size / windowing_.step > kFewSlices),
        slides_(panes_.accumulators().can_slide()),
        newest_first_(!windowing_.in_group_by && !operation.batch) {
    distrusts_clock_ = (in_blocks_ || slides_) && windowing_.processing_time;
  }

 private:
  static constexpr int64_t kFewSlices = 6;
  static constexpr int64_t kHead = Windowing::kDawn;
  static constexpr int64_t kValues = Windowing::kDawn;
  static constexpr std::string_view kEntered = "+";

  // The last bound of a block that is not after `end`.
  int64_t block_bound(int64_t end) const { return end - floor_mod(end - windowing_.offset, windowing_.size); }

  void place_straggler(const KeyedRows& rows, size_t row, int64_t slice) override {
    const StateKey& key = rows.keys[row];
    if (!in_blocks_) {
      panes_.place(rows, row, slice);
      if (slides_ && has_entered(key, slice)) {
        panes_.place(rows, row, kValues);
      }
    } else if (const int64_t bound = block_bound(closed()); slice > bound) {
      panes_.find_or_add(key, kHead);
      panes_.place(rows, row, slice);
      panes_.place(rows, row, kHead);
    } else {
      place_in_tails(rows, row, slice, bound);
    }
  }

  void place_in_tails(const KeyedRows& rows, size_t row, int64_t slice, int64_t bound) {
    const StateKey& key = rows.keys[row];
    const bool is_new = panes_.find(key, slice) == nullptr;
    if (is_new) {
      accumulate(rows);  // The next slice, which this one copies, may have rows waiting.
    }
    SortedMap map = slices_.open(key);
    if (is_new) {
      Entry& tail = panes_.find_or_add(key, slice);
      if (const SortedMap::Cursor next = map.lower_bound(SortableNumber(slice).bytes());
          next && time_at(next) <= bound) {
        panes_.merge(*panes_.find(key, time_at(next)), tail);
      }
      list(map, slice);
    }
    for (SortedMap::Cursor at = map.first(); at && time_at(at) <= slice; at.next()) {
      panes_.place(rows, row, time_at(at));
    }
  }

  void give_windows(std::span<Entry* const> roots, int64_t start, int64_t end) override {
    if (slides_) {
      for (Entry* root : roots) {
        panes_.give(root->key(), slide_to(*root, end), start, end);
      }
      return;
    }
    if (!in_blocks_) {
      give_merged(roots, start, end);
      return;
    }
    const int64_t bound = block_bound(end);
    for (Entry* root : roots) {
      panes_.give(root->key(), bound == end ? close_block(*root, end) : tail_and_head(*root, bound, end), start, end);
    }
  }

  void give_merged(std::span<Entry* const> roots, int64_t start, int64_t end) {
    keys_.clear();
    counts_.clear();
    for (Entry* root : roots) {
      const size_t before = keys_.size();
      SortedMap map = slices_.open(*root);
      for (SortedMap::Cursor at = map.first(); at && time_at(at) <= end; at.next()) {
        keys_.add(root->key(), time_at(at));
      }
      counts_.push_back(keys_.size() - before);
    }
    std::span<const StateKey> keys = keys_.finish();
    StateTable& table = panes_.table();
    table.prefetch(keys);
    for (size_t i = 0; i < roots.size(); keys = keys.subspan(counts_[i++])) {
      Entry& window = counts_[i] == 1 ? *table.find(keys[0]) : panes_.spare(roots[i]->key());
      for (size_t part = 0; part < counts_[i] && counts_[i] > 1; ++part) {
        panes_.merge(*table.find(keys[newest_first_ ? counts_[i] - 1 - part : part]), window);
      }
      panes_.give(roots[i]->key(), window, start, end);
    }
  }

  bool has_entered(const StateKey& key, int64_t slice) {
    SortedMap map = slices_.open(key);
    const SortedMap::Cursor at = map.find(SortableNumber(slice).bytes());
    return at && at.value() == kEntered;
  }

  Entry& slide_to(Entry& root, int64_t end) {
    const StateKey key = root.key();
    Entry& values = panes_.find_or_add(key, kValues);
    SortedMap map = slices_.open(root);
    parts_.clear();
    for (SortedMap::Cursor at = map.first(); at && time_at(at) <= end; at.next()) {
      parts_.push_back(panes_.find(key, time_at(at)));
      if (at.value() != kEntered) {
        panes_.accumulators().slide(*parts_.back(), values, 1);
        const SortableNumber slice(time_at(at));
        map.put(slice.bytes(), kEntered);
        at = map.find(slice.bytes());
      }
    }
    Entry& window = panes_.spare(key);
    panes_.accumulators().merge_slid(parts_, values, window);
    return window;
  }

  void leave(SortedMap& map, Entry& slice) override {
    if (slides_) {
      Entry& values = *panes_.find(map.root()->key(), kValues);
      map.size() == 1 ? panes_.erase(values) : panes_.accumulators().slide(slice, values, -1);
    }
  }

  // Gives the pane of the whole block.
  Entry& close_block(Entry& root, int64_t end) {
    if (Entry* head = panes_.find(root.key(), kHead)) {
      panes_.erase(*head);
    }
    SortedMap map = slices_.open(root);
    SortedMap::Cursor at = map.floor(SortableNumber(end).bytes());
    Entry* tail = panes_.find(root.key(), time_at(at));
    for (at.previous(); at; at.previous()) {
      Entry* earlier = panes_.find(root.key(), time_at(at));
      panes_.merge(*std::exchange(tail, earlier), *earlier);
    }
    return *tail;
  }

  Entry& tail_and_head(Entry& root, int64_t bound, int64_t end) {
    const StateKey key = root.key();
    Entry* newest = panes_.find(key, end);
    Entry* head = newest != nullptr ? &panes_.find_or_add(key, kHead) : panes_.find(key, kHead);
    if (newest != nullptr) {
      panes_.merge(*newest, *head);
    }
    SortedMap map = slices_.open(root);
    const int64_t first = time_at(map.first());
    Entry* tail = first <= bound ? panes_.find(key, first) : nullptr;
    if (tail == nullptr || head == nullptr) {
      return tail != nullptr ? *tail : *head;
    }
    Entry& window = panes_.spare(key);
    panes_.merge(*tail, window);
    panes_.merge(*head, window);
    return window;
  }

  bool in_blocks_;
  bool slides_;
  bool newest_first_;  // The order of the slices in a list, as Flink has it.
  PodVector<Entry*> parts_;
  PaneKeys keys_;
  PodVector<size_t> counts_;  // Of slices, by root.
};

// Each window's slices are merged into the first for good.
class Cumulate final : public SlicedWindows {
 public:
  using SlicedWindows::SlicedWindows;

 private:
  // A retraction has to meet its row.
  void place_straggler(const KeyedRows& rows, size_t row, int64_t slice) override {
    SortedMap map = slices_.open(rows.keys[row]);
    const SortedMap::Cursor holder = map.floor(SortableNumber(slice).bytes());
    panes_.place(rows, row, holder ? time_at(holder) : slice);
  }

  void give_windows(std::span<Entry* const> roots, int64_t start, int64_t end) override {
    for (Entry* root : roots) {
      SortedMap map = slices_.open(*root);
      Entry& window = *panes_.find(root->key(), time_at(map.first()));
      while (map.size() > 1) {
        SortedMap::Cursor second = map.first();
        second.next();
        if (time_at(second) > end) {
          break;
        }
        Entry& slice = *panes_.find(root->key(), time_at(second));
        panes_.merge(slice, window);
        panes_.erase(slice);
        map.erase(second);
      }
      panes_.give(root->key(), window, start, end);
    }
  }
};

}  // namespace

std::unique_ptr<KeyedOperator> make_sliced_windows(const KeyedSetup& setup, const WindowAggregate& operation) {
  if (operation.windowing.kind == Windowing::Kind::kCumulate) {
    return std::make_unique<Cumulate>(setup, operation);
  }
  return std::make_unique<Hop>(setup, operation);
}

}  // namespace millrace
