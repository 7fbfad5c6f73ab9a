#pragma once

#include <cstdint>
#include <string_view>

#include "core/chunk.h"
#include "core/pod_vector.h"
#include "core/scan_value.h"

// JSON's grammar. As in Flink, strings may hold raw control characters.
//
// No function here knows where the text ends. Instead it must be followed by kTerminator, which is an error both
// inside and outside a string, and then by kPadding readable bytes. Each function takes the position of the first
// byte of its piece, returns the position after it, and throws BrokenJson.
namespace millrace::json {

inline constexpr std::string_view kTerminator{"\0\\\0", 3};
inline constexpr size_t kPadding = 64;
// Arrays and objects inside each other. Flink has the same limit.
inline constexpr int kMaxDepth = 1000;

struct BrokenJson {
  const char* at;
  const char* expected;  // Such as "':'". Null when the nesting is too deep.
};
[[noreturn]] void throw_broken(const char* at, const char* expected);

constexpr bool is_blank(char c) { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); }

inline const char* skip_blanks(const char* p) {
  while (is_blank(*p)) {
    ++p;
  }
  return p;
}

inline bool starts_with(const char* p, std::string_view word) { return std::memcmp(p, word.data(), word.size()) == 0; }

// Moves `p` to the next item of an array or object and returns true, or past the closing bracket.
template <char kClose>
[[gnu::always_inline]] inline bool next_item(const char*& p, bool first) {
  p = skip_blanks(p);
  if (*p == kClose) {
    ++p;
    return false;
  }
  if (!first) {
    if (*p != ',') {
      throw_broken(p, kClose == '}' ? "',' or '}'" : "',' or ']'");
    }
    p = skip_blanks(p + 1);
  }
  return true;
}

inline void expect_key(const char* p) {
  if (*p != '"') {
    throw_broken(p, "a key in double quotes");
  }
}

// Goes from the end of a key to the start of its value.
inline const char* skip_colon(const char* p) {
  p = skip_blanks(p);
  if (*p != ':') {
    throw_broken(p, "':'");
  }
  return skip_blanks(p + 1);
}

// Finds the next quote or backslash.
inline const char* skip_plain_text(const char* p) {
  for (;; p += kChunkBytes) {
    const Chunk chunk = load_chunk(p);
    if (const Matches stops((chunk == '"') | (chunk == '\\')); stops.any()) {
      return p + stops.first();
    }
  }
}

// JSON allows fewer spellings than the scanner: no plus sign, leading zero or bare point.
[[gnu::always_inline]] inline bool is_json_number(const char* p, const ScannedNumber& number) {
  return *p != '+' && number.whole_digits > 0 && ((*number.digits != '0') | (number.whole_digits == 1)) != 0 &&
         (!number.has_point || number.fraction_digits > 0);
}

// Requires room for a chunk in `out`, and readable padding after the text.
[[gnu::always_inline]] inline void append_padded(Bytes& out, const char* text, size_t size) {
  char* to = out.extend(size);
  if (size <= 2 * kChunkBytes) {
    std::memcpy(to, text, 2 * kChunkBytes);
  } else {
    std::memcpy(to, text, size);
  }
}

// Appends the rest of a string, from a backslash on. Half a surrogate pair clears `whole_characters`.
const char* append_escaped_text(const char* p, Bytes& out, bool& whole_characters);

// Appends the text of a string to `out`, which must have been allocated.
[[gnu::always_inline]] inline const char* append_string(const char* p, Bytes& out, bool& whole_characters) {
  const char* stop = skip_plain_text(p + 1);
  append_padded(out, p + 1, stop - p - 1);
  return *stop == '"' ? stop + 1 : append_escaped_text(stop, out, whole_characters);
}

// Replaces the contents of `scratch` with the text of a string.
const char* read_escaped_string(const char* p, Bytes& scratch);

// Reads a string whose text is needed only until `scratch` is used again. Its text is followed by readable padding.
[[gnu::always_inline]] inline const char* read_string(const char* p, Bytes& scratch, std::string_view& text) {
  if (const char* stop = skip_plain_text(p + 1); *stop == '"') [[likely]] {
    text = {p + 1, stop};
    return stop + 1;
  }
  p = read_escaped_string(p, scratch);
  text = view(scratch);
  return p;
}

// Checks the rest of a string, from a backslash on.
const char* skip_escaped_text(const char* p);

[[gnu::always_inline]] inline const char* skip_string(const char* p) {
  p = skip_plain_text(p + 1);
  return *p == '"' ? p + 1 : skip_escaped_text(p);
}

// Checks a value that lies inside `depth` arrays and objects.
const char* skip_value(const char* p, int depth);

// Appends a checked value without its blanks and needless escapes. Numbers keep their spelling.
void append_compact(std::string_view value, Bytes& out, bool& whole_characters);

}  // namespace millrace::json
