#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "state/keyed/table.h"

// The keys of entries, such as those whose timers are due.
namespace millrace {

// Replaces `keys`. Their bytes last as long as the entries.
inline void collect_keys(std::span<Entry* const> entries, PodVector<StateKey>& keys) {
  keys.resize(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    keys[i] = entries[i]->key();
  }
}

// Copies of keys, which stay valid when the store releases its entries.
class DueKeys {
 public:
  // Takes keys whose timers are due by `time`, until it has `at_least` or there are no more. Valid until the next call.
  std::span<const StateKey> take(StateTable& table, int64_t time, size_t at_least = 1);

 private:
  Bytes bytes_;
  PodVector<StateKey> keys_;
  PodVector<size_t> ends_;
};

// Calls `visit`, which may release the store's entries, with each key whose timer is due. Calls `let_go` before it
// releases them itself, and at the end.
void for_each_due(
    StateTable& table, int64_t time, const std::function<void(const StateKey&)>& visit,
    const std::function<void()>& let_go = [] {});

}  // namespace millrace
