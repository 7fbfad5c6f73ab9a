#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// Sixteen bytes in one vector register. SSE2 is part of every x86-64 processor; elsewhere the compiler picks the
// instructions.
namespace millrace {

using Chunk = signed char __attribute__((vector_size(16)));
inline constexpr size_t kChunkBytes = sizeof(Chunk);

inline Chunk load_chunk(const char* p) {
  Chunk chunk;
  std::memcpy(&chunk, p, kChunkBytes);
  return chunk;
}

// One of the four chunks of a mask that keeps the first `count` bytes, at most 64.
inline Chunk first_bytes(size_t count, size_t chunk = 0) {
  static constexpr auto kEdge = [] {
    std::array<char, 128> bytes{};
    for (size_t i = 0; i < 64; ++i) {
      bytes[i] = static_cast<char>(0xFF);
    }
    return bytes;
  }();
  return load_chunk(kEdge.data() + 64 - count + (chunk * kChunkBytes));
}

// The outcome of comparing chunks: which of the bytes matched.
class Matches {
 public:
#ifdef __SSE2__
  explicit Matches(Chunk compared) : bits_(_mm_movemask_epi8(std::bit_cast<__m128i>(compared))) {}
  bool all() const { return bits_ == 0xFFFF; }
  // Requires any().
  size_t first() const { return static_cast<unsigned>(std::countr_zero(bits_)); }
  // Goes on into the next chunk, and gives 32 if neither has a match.
  size_t first(Matches next) const { return std::countr_zero(bits_ | (next.bits_ << 16) | (uint64_t{1} << 32)); }
#else
  explicit Matches(Chunk compared) : bits_(std::bit_cast<unsigned __int128>(compared)) {}
  bool all() const { return ~bits_ == 0; }
  size_t first() const {
    const auto low = static_cast<uint64_t>(bits_);
    return low != 0 ? std::countr_zero(low) / 8 : 8 + (std::countr_zero(static_cast<uint64_t>(bits_ >> 64)) / 8);
  }
  size_t first(Matches next) const { return any() ? first() : 16 + (next.any() ? next.first() : 16); }
#endif
  bool any() const { return bits_ != 0; }

 private:
#ifdef __SSE2__
  uint32_t bits_;
#else
  unsigned __int128 bits_;
#endif
};

// Whether `matches` finds a byte of `text`, after which a chunk may be read.
[[gnu::always_inline]] inline bool holds(std::string_view text, auto matches) {
  for (size_t at = 0; at < text.size(); at += kChunkBytes) {
    if (const Matches found(matches(load_chunk(text.data() + at))); found.any()) {
      return at + found.first() < text.size();
    }
  }
  return false;
}

}  // namespace millrace
