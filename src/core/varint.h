#pragma once

#include <cstdint>
#include <optional>

#include "core/pod_vector.h"

// Numbers in seven bits a byte, lowest first, as the state files, Avro and ClickHouse write them.
namespace millrace {

inline constexpr size_t kMaxVarintBytes = 10;

// Returns the end of what it wrote.
inline char* put_varint(uint64_t value, char* out) {
  for (; value >= 0x80; value >>= 7) {
    *out++ = static_cast<char>(value | 0x80);
  }
  *out++ = static_cast<char>(value);
  return out;
}

inline void append_varint(uint64_t value, Bytes& out) {
  const char* end = put_varint(value, out.extend(kMaxVarintBytes));
  out.resize(end - out.data());
}

// Empty if the number has more than 64 bits. `next_byte` throws at the end of its input.
std::optional<uint64_t> decode_varint(auto next_byte) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(next_byte());
    if (shift == 63 && byte > 1) [[unlikely]] {
      return std::nullopt;
    }
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) {
      return value;
    }
  }
}

}  // namespace millrace
