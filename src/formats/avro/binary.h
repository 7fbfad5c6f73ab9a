#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/pod_vector.h"
#include "core/varint.h"
#include "formats/avro/schema.h"

// Avro's binary encoding.
namespace millrace::avro {

inline constexpr int kMaxDepth = 1000;

[[noreturn]] void throw_problem(const char* reason);

// Reads the bytes of one record, and throws a Problem rather than pass their end.
//
// Some values take no bytes, so a few bytes could ask for any amount of work. Items and skipped records therefore draw
// on allowances in proportion to the size.
class Input {
 public:
  explicit Input(std::string_view bytes)
      : at_(bytes.begin()), end_(bytes.end()), items_left_(bytes.size() + 1000), records_left_(32 * items_left_) {}

  size_t remaining() const { return end_ - at_; }

  int64_t read_long() {
    const uint64_t zigzag =
        at_ != end_ && static_cast<int8_t>(*at_) >= 0 ? static_cast<uint8_t>(*at_++) : read_varint();
    return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
  }
  std::string_view read_fixed(uint64_t size) {
    if (size > remaining()) [[unlikely]] {
      throw_problem("the record ends within a value");
    }
    at_ += size;
    return {at_ - size, size};
  }
  std::string_view read_bytes() { return read_fixed(read_long()); }
  template <typename T>
  T read_plain() {
    T value;
    std::memcpy(&value, read_fixed(sizeof(T)).data(), sizeof(T));
    return value;
  }
  bool read_boolean() {
    const auto byte = read_plain<uint8_t>();
    if (byte > 1) [[unlikely]] {
      throw_problem("a boolean is neither 0 nor 1");
    }
    return byte == 1;
  }
  // Of a union's branch or an enum's symbol.
  size_t read_index(size_t count) {
    const auto index = static_cast<uint64_t>(read_long());
    if (index >= count) [[unlikely]] {
      throw_problem("a union or enum has a choice that its schema lacks");
    }
    return index;
  }
  // Calls `read_item` for each item of an array or map.
  void read_items(auto read_item) {
    while (uint64_t count = read_block()) {
      for (; count > 0; --count) {
        read_item();
      }
    }
  }

  void skip(const Node& node, int depth = 0);

 private:
  uint64_t read_varint();
  uint64_t read_block();

  const char* at_;
  const char* end_;
  uint64_t items_left_;
  uint64_t records_left_;
};

inline void write_long(int64_t value, Bytes& out) {
  append_varint((static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63), out);
}

inline void write_count(size_t count, Bytes& out) { write_long(static_cast<int64_t>(count), out); }

inline void write_bytes(std::string_view bytes, Bytes& out) {
  write_count(bytes.size(), out);
  append(out, bytes);
}

template <typename T>
void write_plain(T value, Bytes& out) {
  std::memcpy(out.extend(sizeof(T)), &value, sizeof(T));
}

}  // namespace millrace::avro
