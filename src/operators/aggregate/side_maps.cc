#include "operators/aggregate/side_maps.h"

#include <algorithm>
#include <utility>

#include "operators/keyed/due_keys.h"

namespace millrace {

void SideMaps::prefetch(std::span<const RowUpdate> updates) {
  keys_.resize(updates.size());
  std::ranges::transform(updates, keys_.begin(), [](const RowUpdate& each) { return each.entry->key(); });
  maps_.roots().prefetch(keys_);
}

void SideMaps::prefetch(std::span<Entry* const> entries) {
  collect_keys(entries, keys_);
  maps_.roots().prefetch(keys_);
}

void MapAccumulator::append_results(std::span<Entry* const> entries, Column& out, ResultFailures& failures) {
  maps_.prefetch(entries);
  for (size_t i = 0; i < entries.size(); ++i) {
    SortedMap map = maps_.open(*entries[i]);
    const size_t rows = out.size();
    if (std::string reason = append_result(*entries[i], map, out); !reason.empty()) [[unlikely]] {
      out.truncate(rows);
      out.append_null();
      failures.push_back({.entry = i, .reason = std::move(reason)});
    }
  }
}

}  // namespace millrace
