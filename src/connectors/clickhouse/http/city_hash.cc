#include "connectors/clickhouse/http/city_hash.h"

#include <bit>
#include <cstring>
#include <utility>

// The algorithm is Geoff Pike's and Jyrki Alakuijala's. Its state words have no meaning that a name could give.
namespace millrace::clickhouse {
namespace {

constexpr uint64_t kPrime0 = 0xc3a5c85c97cb3127;
constexpr uint64_t kPrime1 = 0xb492b66fbe98f273;
constexpr uint64_t kPrime2 = 0x9ae16a3b2f90404f;
constexpr uint64_t kPrime3 = 0xc949d7c7509e6557;

template <typename Word = uint64_t>
uint64_t load(std::string_view bytes, size_t at) {
  Word word = 0;
  std::memcpy(&word, bytes.data() + at, sizeof(word));
  return word;
}

uint64_t fold(uint64_t value) { return value ^ (value >> 47); }
uint64_t scramble(uint64_t value) { return fold(value * kPrime1) * kPrime1; }

uint64_t combine(uint64_t low, uint64_t high) {
  constexpr uint64_t kMultiplier = 0x9ddfea08eb382d69;
  return fold((high ^ fold((low ^ high) * kMultiplier)) * kMultiplier) * kMultiplier;
}

uint64_t hash_up_to_16(std::string_view bytes) {
  const size_t size = bytes.size();
  if (size > 8) {
    const uint64_t last = load(bytes, size - 8);
    return combine(load(bytes, 0), std::rotr(last + size, static_cast<int>(size))) ^ last;
  }
  if (size >= 4) {
    return combine(size + (load<uint32_t>(bytes, 0) << 3), load<uint32_t>(bytes, size - 4));
  }
  if (size == 0) {
    return kPrime2;
  }
  const uint64_t front = load<uint8_t>(bytes, 0) + (load<uint8_t>(bytes, size / 2) << 8);
  const uint64_t back = size + (load<uint8_t>(bytes, size - 1) << 2);
  return fold((front * kPrime2) ^ (back * kPrime3)) * kPrime2;
}

Hash128 hash_short(std::string_view bytes, Hash128 seed) {
  const size_t size = bytes.size();
  auto [a, b] = seed;
  uint64_t c = 0;
  uint64_t d = 0;
  if (size <= 16) {
    a = scramble(a);
    c = (b * kPrime1) + hash_up_to_16(bytes);
    d = fold(a + (size >= 8 ? load(bytes, 0) : c));
  } else {
    c = combine(load(bytes, size - 8) + kPrime1, a);
    d = combine(b + size, c + load(bytes, size - 16));
    a += d;
    for (size_t at = 0; at + 16 < size; at += 16) {
      a = (a ^ scramble(load(bytes, at))) * kPrime1;
      c = (c ^ scramble(load(bytes, at + 8))) * kPrime1;
      b ^= a;
      d ^= c;
    }
  }
  a = combine(a, c);
  b = combine(d, b);
  return {.low = a ^ b, .high = combine(b, a)};
}

Hash128 absorb_32(std::string_view bytes, size_t at, uint64_t low, uint64_t high) {
  const uint64_t first = low + load(bytes, at);
  const uint64_t sum = first + load(bytes, at + 8) + load(bytes, at + 16);
  const uint64_t last = load(bytes, at + 24);
  return {.low = sum + last, .high = std::rotr(high + first + last, 21) + std::rotr(sum, 44) + first};
}

Hash128 hash_long(std::string_view bytes, Hash128 seed) {
  const size_t size = bytes.size();
  auto [x, y] = seed;
  uint64_t z = size * kPrime1;
  Hash128 v{.low = (std::rotr(y ^ kPrime1, 49) * kPrime1) + load(bytes, 0)};
  v.high = (std::rotr(v.low, 42) * kPrime1) + load(bytes, 8);
  Hash128 w{.low = (std::rotr(y + z, 35) * kPrime1) + x, .high = std::rotr(x + load(bytes, 88), 53) * kPrime1};

  const size_t tail = size % 128;
  for (size_t at = 0; at < size - tail; at += 64) {
    x = (std::rotr(x + y + v.low + load(bytes, at + 16), 37) * kPrime1) ^ w.high;
    y = (std::rotr(y + v.high + load(bytes, at + 48), 42) * kPrime1) ^ v.low;
    z = std::rotr(z ^ w.low, 33);
    v = absorb_32(bytes, at, v.high * kPrime1, x + w.low);
    w = absorb_32(bytes, at + 32, z + w.high, y);
    std::swap(x, z);
  }
  y += (std::rotr(w.low, 37) * kPrime0) + z;
  x += std::rotr(v.low + z, 49) * kPrime0;
  for (size_t done = 0; done < tail; done += 32) {
    const size_t at = size - done - 32;
    y = (std::rotr(y - x, 42) * kPrime0) + v.high;
    w.low += load(bytes, at + 16);
    x = (std::rotr(x, 49) * kPrime0) + w.low;
    w.low += v.low;
    v = absorb_32(bytes, at, v.low, v.high);
  }
  x = combine(x, v.low);
  y = combine(y, w.low);
  return {.low = combine(x + v.high, w.high) + y, .high = combine(x + w.high, y + v.high)};
}

}  // namespace

Hash128 city_hash_128(std::string_view bytes) {
  const size_t size = bytes.size();
  if (size < 16) {
    return hash_short({}, {.low = load(bytes, 0) ^ (size * kPrime0), .high = load(bytes, size - 8) ^ kPrime1});
  }
  const Hash128 seed{.low = load(bytes, 0) ^ kPrime3, .high = load(bytes, 8)};
  bytes.remove_prefix(16);
  return bytes.size() < 128 ? hash_short(bytes, seed) : hash_long(bytes, seed);
}

}  // namespace millrace::clickhouse
