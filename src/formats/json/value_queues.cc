#include "formats/json/value_queues.h"

namespace millrace::json {
namespace {

// Where the value at `p` ends if it is well formed. A short one takes no branch on whether it is in quotes.
[[gnu::always_inline]] inline const char* find_value_end(const char* p) {
  const std::array chunks{load_chunk(p + 1), load_chunk(p + 1 + kChunkBytes)};
  const auto distance_to = [&](auto stops) { return Matches(stops(chunks[0])).first(Matches(stops(chunks[1]))); };
  const size_t in_quotes = distance_to([](Chunk chunk) { return (chunk == '"') | (chunk == '\\'); });
  const size_t bare = distance_to([](Chunk chunk) { return (chunk == ',') | (chunk == '}') | (chunk <= ' '); });
  const size_t quotes = *p == '"' ? 1 : 0;
  const size_t distance = bare ^ ((bare ^ in_quotes) & (0 - quotes));
  const char* stop = p + 1 + distance;
  if (distance == 2 * kChunkBytes || *stop == '\\' || *p == '{' || *p == '[') [[unlikely]] {
    return skip_value(p, 1);
  }
  return stop + quotes;
}

}  // namespace

void ValueQueues::clear() {
  for (PodVector<Value>& queue : queues_) {
    queue.clear();
  }
}

const char* ValueQueues::add_object(KeyIndex& keys, size_t row, const char* p) {
  ++p;
  for (bool first = true; next_item<'}'>(p, first); first = false) {
    expect_key(p);
    const Key& key = keys.read_key(p);
    const char* text = skip_colon(p);
    p = find_value_end(text);
    *queues_[static_cast<size_t>(key.type)].extend(1) = {
        .target = key.target, .text = text, .size = static_cast<uint32_t>(p - text), .row = static_cast<uint32_t>(row)};
  }
  return p;
}

}  // namespace millrace::json
