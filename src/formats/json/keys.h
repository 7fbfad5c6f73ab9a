#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/text/json_syntax.h"
#include "core/type.h"

namespace millrace::json {

struct Key;
class Target;

// The first sixteen bytes of a key, and a hash. It is cheap rather than strong: whoever uses it bounds its collisions.
struct KeyDigest {
  // Requires readable padding after the key.
  explicit KeyDigest(std::string_view name) {
    const auto mix = [](uint64_t word) { return word * 0x9E37'79B9'7F4A'7C15; };
    head = std::bit_cast<decltype(head)>(load_chunk(name.data()) & first_bytes(std::min(name.size(), kChunkBytes)));
    hash = mix(head[0]) + std::rotl(head[1], 23) + name.size();
    for (size_t end = name.size(); end > kChunkBytes; end -= 8) {
      hash = mix(std::rotl(hash, 29) ^ PaddedText::word(name.data() + end - 8));
    }
    hash = mix(hash ^ (hash >> 32));
  }

  std::array<uint64_t, 2> head;
  uint64_t hash;  // Its high bits are the best.
};

// What came after a value last time: the very bytes up to the next value, such as `, "name": `, or up to the end of the
// object. They were checked then, so when they come again one comparison replaces all parsing and the lookup.
class Prediction {
 public:
  bool matches(const char* p) const {
    return matches_pair(p, 0) && (size_ <= 2 * kChunkBytes || matches_pair(p + (2 * kChunkBytes), 2));
  }
  size_t size() const { return size_; }
  // Null for the end of the object.
  Key* key() const { return key_; }

  // Does nothing if the text is too long.
  void learn(std::string_view text, Key* key);

 private:
  static constexpr size_t kChunks = 4;
  static_assert(kChunks * kChunkBytes <= kPadding);

  bool matches_pair(const char* p, size_t first) const {
    const auto equal = [&](size_t i) {
      return (load_chunk(p + (i * kChunkBytes)) & parts_[first + i].mask) == parts_[first + i].text;
    };
    return Matches(equal(0) & equal(1)).all();
  }

  Key* key_ = nullptr;
  size_t size_ = 0;
  struct Part {
    Chunk mask;
    Chunk text;
  };
  std::array<Part, kChunks> parts_{Part{.mask = {}, .text = {1}}};  // At first nothing matches.
};

struct Key {
  Target* target = nullptr;        // Null if the value is skipped.
  TypeId type = TypeId::kNull;     // The target's.
  uint64_t last_object = 0;        // The number of the last object that had this key.
  std::array<uint64_t, 2> head{};  // These two are its KeyDigest.
  uint64_t hash = 0;
  std::string name;
  Prediction next;
};

// The keys of the objects at one place in the schema: the declared ones, and others as they turn up.
class KeyIndex {
 public:
  // The start of an object counts as a key, so that it predicts the first one.
  Key& start() { return start_; }

  // Declared keys are added first.
  void declare(std::string_view name, Target* target);
  // The first declared key that the object with this number lacks, if any.
  const Key* find_missing(uint64_t object) const;

  // Moves `p` past the string there.
  Key& read_key(const char*& p);

  // Parses from the end of the value of `previous` to the start of the next value, or to the end of the object, and
  // makes that the prediction.
  struct Step {
    const char* end;
    Key* key;
  };
  Step step(Key& previous, const char* p);
  // How often step() was needed since the last call.
  size_t take_steps() { return std::exchange(steps_, 0); }

 private:
  Key& add(std::string_view name);
  Key& add_unknown(std::string_view name);
  size_t first_slot(uint64_t hash) const { return ((hash >> 32) * slots_.size()) >> 32; }
  size_t next_slot(size_t slot) const { return (slot + 1) & (slots_.size() - 1); }
  void insert(Key& key);

  Key start_;
  Key other_;  // Stands for all unknown keys that are not worth remembering.
  std::deque<Key> keys_;
  size_t declared_ = 0;
  size_t steps_ = 0;
  // Open addressing, at most a sixteenth full. A general hash map takes twice as long, which shows when keys come in no
  // fixed order.
  std::vector<Key*> slots_ = std::vector<Key*>(1);
  Bytes scratch_;
};

[[gnu::always_inline]] inline Key& KeyIndex::read_key(const char*& p) {
  std::string_view name;
  p = read_string(p, scratch_, name);
  const KeyDigest digest(name);
  for (size_t slot = first_slot(digest.hash); slots_[slot] != nullptr; slot = next_slot(slot)) {
    Key& key = *slots_[slot];
    if (key.head[0] == digest.head[0] && key.head[1] == digest.head[1] && key.name.size() == name.size() &&
        (name.size() <= kChunkBytes || key.name == name)) {
      return key;
    }
  }
  return add_unknown(name);
}

}  // namespace millrace::json
