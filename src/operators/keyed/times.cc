#include "operators/keyed/times.h"

#include <algorithm>
#include <array>

namespace millrace {

// An item's key is its time and, unless it is the first with that time, a number.
void put_by_time(SortedMap& map, int64_t time, std::string_view value) {
  constexpr size_t kSize = SortableNumber::kSize;
  std::array<char, 2 * kSize> key = {};
  std::ranges::fill(std::ranges::copy(SortableNumber(time).bytes(), key.begin()).out, key.end(), '\xff');
  const SortedMap::Cursor before = map.floor({key.data(), key.size()});
  if (!before || time_at(before) != time) {
    map.put({key.data(), kSize}, value);
    return;
  }
  const int64_t number = before.key().size() > kSize ? SortableNumber::read(before.key().data() + kSize) + 1 : 0;
  std::ranges::copy(SortableNumber(number).bytes(), key.begin() + kSize);
  map.put({key.data(), key.size()}, value);
}

void erase_through(SortedMap& map, int64_t time) {
  if (map.empty() || time_at(map.last()) <= time) {
    map.clear();
    return;
  }
  for (SortedMap::Cursor at = map.first(); time_at(at) <= time; at = map.first()) {
    map.erase(at);
  }
}

}  // namespace millrace
