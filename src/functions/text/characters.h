#pragma once

#include <unicode/utf8.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/pod_vector.h"

// SQL counts text in code points. These never leave the text, even if it is not valid UTF-8.
namespace millrace {

inline bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

// How many characters start in the eight bytes at `place`.
inline size_t characters_in_word(const char* place) {
  constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
  uint64_t word = 0;
  std::memcpy(&word, place, sizeof(word));
  return ((((~word >> 7) | (word >> 6)) & kOnes) * kOnes) >> 56;
}

inline size_t count_characters(std::string_view text) {
  size_t count = 0;
  for (; text.size() >= 8; text.remove_prefix(8)) {
    count += characters_in_word(text.data());
  }
  return count + static_cast<size_t>(std::ranges::count_if(text, starts_character));
}

inline bool is_ascii(std::string_view text) { return count_characters(text) == text.size(); }

// The first `count` characters, or all if there are fewer.
inline std::string_view first_characters(std::string_view text, size_t count) {
  if (count >= text.size()) {
    return text;
  }
  size_t end = 0;
  for (; count >= 8 && end + 8 <= text.size(); end += 8) {
    count -= characters_in_word(text.data() + end);
  }
  while (end < text.size() && (!starts_character(text[end]) || count-- > 0)) {
    ++end;
  }
  return text.substr(0, end);
}

// The last `count` characters, or all if there are fewer.
inline std::string_view last_characters(std::string_view text, size_t count) {
  size_t begin = text.size();
  while (begin > 0 && count > 0) {
    count -= starts_character(text[--begin]) ? 1 : 0;
  }
  return text.substr(begin);
}

// Removes the first character, which must exist. Bytes that are none give U+FFFD.
inline UChar32 take_code_point(std::string_view& text) {
  size_t used = 0;
  UChar32 character = 0;
  U8_NEXT_OR_FFFD(text.data(), used, text.size(), character);
  text.remove_prefix(used);
  return character;
}

inline bool is_code_point(int64_t code) { return code >= 0 && code <= 0x10FFFF && !U_IS_SURROGATE(code); }

inline void append_code_point(UChar32 character, Bytes& out) {
  char* place = out.extend(U8_LENGTH(character));
  size_t used = 0;
  U8_APPEND_UNSAFE(place, used, character);
}

// Unlike string_view::find(), it takes linear time at worst.
inline size_t find_text(std::string_view text, std::string_view needle, size_t from = 0) {
  if (needle.size() <= 4 || from > text.size()) {
    return needle.size() == 1 ? text.find(needle.front(), from) : text.find(needle, from);
  }
  const void* found = memmem(text.data() + from, text.size() - from, needle.data(), needle.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

}  // namespace millrace
