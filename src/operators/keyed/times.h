#pragma once

#include <cstdint>
#include <string_view>

#include "core/row_codec.h"
#include "operators/keyed/keyed_operator.h"
#include "state/keyed/sorted_map.h"

// Times in columns, and maps whose items' keys start with a time.
namespace millrace {

// The time in a column of timestamps.
inline int64_t millis_at(const Column& times, size_t row) { return to_millis(times.values<Timestamp>()[row]); }

inline int64_t time_at(const SortedMap::Cursor& at) { return SortableNumber::read(at.key().data()); }
// Adds an item after those with the same time.
void put_by_time(SortedMap& map, int64_t time, std::string_view value);
// Removes the items up to a time, which is included.
void erase_through(SortedMap& map, int64_t time);

}  // namespace millrace
