#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "operators/ordering/sorted_rows.h"
#include "operators/over/frame_results.h"
#include "operators/over/stored_rows.h"

namespace millrace {

// Computes OVER for the rows of one partition, all of which are at hand. Each row enters and leaves the frame once.
// It flushes the results and releases the store's entries as it goes, so a partition may be larger than memory.
class PartitionWalk {
 public:
  struct Parts {
    const OverWindow& over;
    const StoredRows& stored;
    SortedMaps& rows;
    FrameResults& results;
    KeyedStore& store;
    std::function<void(std::string_view item)> on_give;  // May be empty.
  };

  // Goes on from the partition's OverProgress, at the first row whose item key is not below `first`. `size` counts the
  // partition's rows; in a stream, where no call looks ahead, any greater number will do.
  PartitionWalk(const Parts& parts, const StateKey& key, std::string_view first, int64_t size);

  // Saves the progress, and gives the partition's entry.
  Entry& run();

 private:
  struct Place {
    Place(SortedMaps& rows, const StateKey& key, std::string_view first, int64_t given)
        : scan(rows, key, first), index(given) {}
    void move_to(int64_t target);

    RowScan scan;
    int64_t index;
    // Under IGNORE NULLS: how many rows have a value from this one to the current one, which is left out.
    std::optional<int64_t> values_between;
  };

  Place& add_place();
  // Whether the row lies before the current row's edge (< 0), on it, or after it.
  int compare(const Place& place, const OverFrame::Edge& edge) const;
  void slide();
  void append_place(const PlaceCall& call, Place* own);
  std::string_view shifted(const PlaceCall& call, Place& own);
  bool has_value(const PlaceCall& call, const Place& place) const;
  std::string_view value_before(const PlaceCall& call, Place& own, Int128 count);
  std::string_view value_after(const PlaceCall& call, Place& own, Int128 count);
  std::string_view otherwise(const PlaceCall& call) const;
  void pause_at_times();

  const Parts& parts_;
  StateKey key_;
  std::string_view first_;
  int64_t size_;
  Entry* partition_;
  OverProgress progress_;
  std::deque<Place> places_;
  Place& current_;
  Place* next_to_enter_ = nullptr;
  Place* next_to_leave_ = nullptr;
  std::vector<Place*> place_of_call_;
  std::string previous_;
  Bytes values_;
  int64_t steps_ = 0;
};

}  // namespace millrace
