#include "operators/ordering/sorted_rows.h"

namespace millrace {

void SortedRows::start_index_key(std::string_view sort_key, std::string_view row) {
  index_.assign(1, kIndexMark).append(sort_key).append(bytes_of(make_state_key(row).hash));
}

std::string_view SortedRows::add(SortedMap& map, std::string_view sort_key, std::string_view row) {
  item_.assign(sort_key).push_back(kAboveNumbers);
  const SortedMap::Cursor neighbour = newest_first_ ? map.lower_bound(sort_key) : map.floor(item_);
  const bool ties = is_row(neighbour) && neighbour.key().starts_with(sort_key);
  const int64_t step = newest_first_ ? -1 : 1;
  const int64_t number = ties ? tie_number(neighbour.key()) + step : 0;
  item_.pop_back();
  map.put(item_.append(SortableNumber(number).bytes()), row);
  if (is_indexed(number)) {
    start_index_key(sort_key, row);
    map.put(index_.append(SortableNumber(number).bytes()), "");
  }
  return item_;
}

std::string_view SortedRows::remove(SortedMap& map, std::string_view sort_key, std::string_view row) {
  for (SortedMap::Cursor at = map.lower_bound(sort_key);
       is_row(at) && at.key().starts_with(sort_key) && !is_indexed(tie_number(at.key())); at.next()) {
    if (at.value() == row) {
      item_ = at.key();
      map.erase(at);
      return item_;
    }
  }
  start_index_key(sort_key, row);
  for (SortedMap::Cursor at = map.lower_bound(index_); at && at.key().starts_with(index_); at.next()) {
    item_.assign(sort_key).append(at.key().substr(index_.size()));
    if (map.find(item_).value() == row) {
      map.erase(at);
      map.erase(item_);
      return item_;
    }
  }
  return {};
}

SortedMap::Cursor SortedRows::after_tie(SortedMap& map, std::string_view sort_key) {
  item_.assign(sort_key).push_back(kAboveNumbers);
  return map.lower_bound(item_);
}

void RowScan::resume() {
  map_ = maps_.open(key_);
  at_ = map_.find(parked_);
}

}  // namespace millrace
