#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "operators/keyed/keyed_operator.h"
#include "planner/rank/ordering.h"
#include "state/keyed/sorted_map.h"

namespace millrace {

inline void encode_sort_keys(const Ordering& ordering, const KeyedRows& rows, EncodedRows& out) {
  out.encode_sort_keys(rows.working.subspan(ordering.key_columns, ordering.orders.size()), ordering.orders,
                       rows.size());
}

// Keeps a partition's rows in a SortedMap. A row's item key is its sort key, then a number that orders it among those
// that tie with it.
//
// So that a retraction need not search a long tie, the later rows of a tie also have an item in an index, which follows
// all rows: a mark, the sort key, the row's hash, and its number.
class SortedRows {
 public:
  SortedRows(const Ordering& ordering, bool retracts) : newest_first_(ordering.newest_first), retracts_(retracts) {}

  // Each gives the row's item key, which is valid until the next call.
  std::string_view add(SortedMap& map, std::string_view sort_key, std::string_view row);
  // Empty if there is no such row.
  std::string_view remove(SortedMap& map, std::string_view sort_key, std::string_view row);

  // Whether the cursor is at a row, rather than past the last.
  static bool is_row(const SortedMap::Cursor& at) { return at && at.key()[0] != kIndexMark; }
  static std::string_view sort_key_of(std::string_view item) {
    return item.substr(0, item.size() - SortableNumber::kSize);
  }
  // Without retractions, and with the oldest first, this is how many tie with it and stand before it.
  static int64_t tie_number(std::string_view item) {
    return SortableNumber::read(item.data() + item.size() - SortableNumber::kSize);
  }
  // The first item after all rows with this sort key.
  SortedMap::Cursor after_tie(SortedMap& map, std::string_view sort_key);

 private:
  static constexpr char kIndexMark = '\xff';
  static constexpr char kAboveNumbers = '\xfe';
  static constexpr int64_t kUnindexed = 4;

  bool is_indexed(int64_t number) const { return retracts_ && (newest_first_ || number >= kUnindexed); }
  void start_index_key(std::string_view sort_key, std::string_view row);

  bool newest_first_;
  bool retracts_;
  std::string item_;
  std::string index_;
};

// Reads the SortedRows of a key in order, however many there are. The map must not change meanwhile.
class RowScan {
 public:
  static constexpr int64_t kRowsBetweenReleases = 4096;

  // Starts at the first item that is not below `first`. The key's bytes must outlast it.
  RowScan(SortedMaps& maps, const StateKey& key, std::string_view first = "")
      : maps_(maps), key_(key), map_(maps.open(key)), at_(map_.lower_bound(first)) {}
  RowScan(const RowScan&) = delete;
  RowScan& operator=(const RowScan&) = delete;

  explicit operator bool() const { return SortedRows::is_row(at_); }
  std::string_view item() const { return at_.key(); }
  std::string_view row() const { return at_.value(); }
  void next() { at_.next(); }
  void previous() { at_.previous(); }

  // Between these two, the store may release its entries.
  void park() { parked_ = *this ? item() : ""; }
  void resume();

 private:
  SortedMaps& maps_;
  StateKey key_;
  SortedMap map_;
  SortedMap::Cursor at_;
  std::string parked_;
};

}  // namespace millrace
