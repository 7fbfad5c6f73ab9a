#include "operators/keyed/due_keys.h"

namespace millrace {

std::span<const StateKey> DueKeys::take(StateTable& table, int64_t time, size_t at_least) {
  bytes_.clear();
  keys_.clear();
  ends_.clear();
  while (keys_.size() < at_least) {
    const StateTable::Due due = table.take_due(time);
    if (!due) {
      break;
    }
    for (const Entry* entry : due.entries) {
      keys_.push_back(entry->key());
      append(bytes_, keys_.back().bytes);
      ends_.push_back(bytes_.size());
    }
  }
  for (size_t i = 0, begin = 0; i < keys_.size(); begin = ends_[i++]) {
    keys_[i].bytes = {bytes_.data() + begin, ends_[i] - begin};
  }
  return keys_;
}

void for_each_due(StateTable& table, int64_t time, const std::function<void(const StateKey&)>& visit,
                  const std::function<void()>& let_go) {
  DueKeys due;
  for (auto keys = due.take(table, time); !keys.empty(); keys = due.take(table, time)) {
    for (const StateKey& key : keys) {
      visit(key);
    }
    let_go();
  }
}

}  // namespace millrace
