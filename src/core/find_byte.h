#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "core/chunk.h"

namespace millrace {

// Where `matches`, which compares a Chunk, first finds a byte of `text` from `at` on, or else the text's size. Unlike
// holds(), it reads nothing after the text.
[[gnu::always_inline]] inline size_t find_byte(std::string_view text, size_t at, auto matches) {
  for (; at + kChunkBytes <= text.size(); at += kChunkBytes) {
    if (const Matches found(matches(load_chunk(text.data() + at))); found.any()) {
      return at + found.first();
    }
  }
  while (at < text.size() && matches(Chunk{} + static_cast<signed char>(text[at]))[0] == 0) {
    ++at;
  }
  return std::min(at, text.size());
}

}  // namespace millrace
