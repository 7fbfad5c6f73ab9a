#include "formats/json/keys.h"

#include "formats/json/target.h"

namespace millrace::json {
namespace {

// Bounds the memory when keys are data, such as ids.
constexpr size_t kMaxUnknownKeys = 1024;
constexpr size_t kMaxUnknownKeyBytes = 128;

}  // namespace

[[gnu::always_inline]] inline void Prediction::learn(std::string_view text, Key* key) {
  if (text.size() > kChunks * kChunkBytes) {
    return;
  }
  key_ = key;
  size_ = text.size();
  const auto learn_chunk = [&](size_t i) {
    const Chunk mask = first_bytes(text.size(), i);
    parts_[i] = {.mask = mask, .text = load_chunk(text.data() + (i * kChunkBytes)) & mask};
  };
  learn_chunk(0);
  learn_chunk(1);
  if (text.size() > 2 * kChunkBytes) {
    learn_chunk(2);
    learn_chunk(3);
  }
}

void KeyIndex::declare(std::string_view name, Target* target) {
  ++declared_;
  scratch_.reserve(1);
  scratch_.clear();
  append(scratch_, name);
  Key& key = add(view(scratch_));
  key.target = target;
  key.type = target != nullptr ? target->id() : TypeId::kNull;
}

const Key* KeyIndex::find_missing(uint64_t object) const {
  for (size_t i = 0; i < declared_; ++i) {
    if (keys_[i].last_object != object) {
      return &keys_[i];
    }
  }
  return nullptr;
}

KeyIndex::Step KeyIndex::step(Key& previous, const char* p) {
  ++steps_;
  const char* begin = p;
  Key* key = nullptr;
  if (next_item<'}'>(p, &previous == &start_)) {
    expect_key(p);
    key = &read_key(p);
    p = skip_colon(p);
  }
  previous.next.learn({begin, p}, key);
  return {.end = p, .key = key};
}

Key& KeyIndex::add_unknown(std::string_view name) {
  return keys_.size() < declared_ + kMaxUnknownKeys && name.size() <= kMaxUnknownKeyBytes ? add(name) : other_;
}

Key& KeyIndex::add(std::string_view name) {
  const KeyDigest digest(name);
  Key& added = keys_.emplace_back(Key{.head = digest.head, .hash = digest.hash, .name = std::string(name)});
  if (keys_.size() * 16 <= slots_.size()) {
    insert(added);
  } else {
    slots_.assign(std::bit_ceil(keys_.size() * 32), nullptr);
    for (Key& key : keys_) {
      insert(key);
    }
  }
  return added;
}

void KeyIndex::insert(Key& key) {
  size_t slot = first_slot(key.hash);
  while (slots_[slot] != nullptr) {
    slot = next_slot(slot);
  }
  slots_[slot] = &key;
}

}  // namespace millrace::json
