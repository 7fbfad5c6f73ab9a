#include "core/text/json_syntax.h"

#include <algorithm>
#include <array>

#include "core/format_value.h"

namespace millrace::json {
namespace {

// What a backslash and one character stand for, or 0.
constexpr auto kShortEscapes = [] {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  std::array<char, 256> table{};
  for (size_t i = 0; i < kLetters.size(); ++i) {
    table[kLetters[i]] = kMeanings[i];
  }
  return table;
}();

constexpr auto kHexValues = [] {
  std::array<int8_t, 256> table{};
  table.fill(-1);
  for (int8_t value = 0; value < 16; ++value) {
    table["0123456789abcdef"[value]] = table["0123456789ABCDEF"[value]] = value;
  }
  return table;
}();

constexpr size_t kUnitEscapeBytes = 6;

char short_escape(const char* backslash) { return kShortEscapes[static_cast<uint8_t>(backslash[1])]; }

// The UTF-16 unit of an escape such as \u00e9.
[[gnu::always_inline]] inline uint32_t read_unit(const char* backslash) {
  const auto hex = [&](int index) { return int32_t{kHexValues[static_cast<uint8_t>(backslash[index])]}; };
  const int32_t unit = (hex(2) * 4096) | (hex(3) * 256) | (hex(4) * 16) | hex(5);
  if (backslash[1] != 'u' || unit < 0) {
    throw_broken(backslash, R"(an escape such as \n, \\ or \u00e9)");
  }
  return unit;
}

bool is_high_surrogate(uint32_t unit) { return (unit >> 10) == (0xD800 >> 10); }
bool is_low_surrogate(uint32_t unit) { return (unit >> 10) == (0xDC00 >> 10); }

void append_utf8(uint32_t code, Bytes& out) {
  const auto tail = [&](int shift) { return static_cast<char>(0x80 | ((code >> shift) & 0x3F)); };
  const auto put = [&](auto... bytes) {
    char* to = out.extend(sizeof...(bytes));
    ((*to++ = static_cast<char>(bytes)), ...);
  };
  if (code < 0x80) {
    put(code);
  } else if (code < 0x800) {
    put(0xC0 | (code >> 6), tail(0));
  } else if (code < 0x10000) {
    put(0xE0 | (code >> 12), tail(6), tail(0));
  } else {
    put(0xF0 | (code >> 18), tail(12), tail(6), tail(0));
  }
}

const char* append_escape(const char* p, Bytes& out, bool& whole_characters) {
  if (const char meaning = short_escape(p); meaning != 0) {
    out.push_back(meaning);
    return p + 2;
  }
  uint32_t code = read_unit(p);
  p += kUnitEscapeBytes;
  if (is_high_surrogate(code) && starts_with(p, "\\u") && is_low_surrogate(read_unit(p))) {
    code = 0x10000 + ((code & 0x3FF) << 10) + (read_unit(p) & 0x3FF);
    p += kUnitEscapeBytes;
  } else if (is_high_surrogate(code) || is_low_surrogate(code)) {
    whole_characters = false;
  }
  append_utf8(code, out);
  return p;
}

const char* skip_container(const char* p, int depth);

[[gnu::always_inline]] inline const char* skip_any(const char* p, int depth) {
  if (*p == '"') {
    return skip_string(p);
  }
  if (is_digit(*p) || *p == '-') {
    ScannedNumber number;
    number = scan_number(PaddedText(), p);
    if (!is_json_number(p, number)) {
      throw_broken(p, "a number such as -12, 0.5 or 1e9");
    }
    return number.end;
  }
  if (*p == '{' || *p == '[') {
    return skip_container(p, depth + 1);
  }
  const bool is_false = starts_with(p, "false");
  if (!is_false && !starts_with(p, "true") && !starts_with(p, "null")) {
    throw_broken(p, "a value");
  }
  return p + (is_false ? 5 : 4);
}

const char* skip_container(const char* p, int depth) {
  if (depth > kMaxDepth) {
    throw_broken(p, nullptr);
  }
  if (*p++ == '[') {
    for (bool first = true; next_item<']'>(p, first); first = false) {
      p = skip_any(p, depth);
    }
  } else {
    for (bool first = true; next_item<'}'>(p, first); first = false) {
      expect_key(p);
      p = skip_any(skip_colon(skip_string(p)), depth);
    }
  }
  return p;
}

// Whether a value has no blank, control character or escape, in or between its strings.
bool is_plainly_compact(std::string_view value) {
  for (const char* p = value.begin(); p < value.end(); p += kChunkBytes) {
    const Chunk chunk = load_chunk(p);
    if (const Matches found(((chunk >= 0) & (chunk <= ' ')) | (chunk == '\\')); found.any()) {
      return p + found.first() >= value.end();
    }
  }
  return true;
}

}  // namespace

void throw_broken(const char* at, const char* expected) { throw BrokenJson{.at = at, .expected = expected}; }

const char* append_escaped_text(const char* p, Bytes& out, bool& whole_characters) {
  while (*p != '"') {
    p = append_escape(p, out, whole_characters);
    if (*p != '\\') {
      const char* stop = skip_plain_text(p);
      append_padded(out, p, stop - p);
      p = stop;
    }
  }
  return p + 1;
}

const char* skip_escaped_text(const char* p) {
  while (*p != '"') {
    if (short_escape(p) != 0) {
      p += 2;
    } else {
      read_unit(p);
      p += kUnitEscapeBytes;
    }
    p = *p == '\\' ? p : skip_plain_text(p);
  }
  return p + 1;
}

const char* read_escaped_string(const char* p, Bytes& scratch) {
  bool whole_characters = true;
  scratch.clear();
  scratch.reserve(1);
  return append_string(p, scratch, whole_characters);
}

const char* skip_value(const char* p, int depth) { return skip_any(p, depth); }

void append_compact(std::string_view value, Bytes& out, bool& whole_characters) {
  if (is_plainly_compact(value)) {
    append_padded(out, value.data(), value.size());
    return;
  }
  Bytes text;
  for (const char* p = value.begin(); p != value.end();) {
    if (*p != '"') {
      if (!is_blank(*p)) {
        out.push_back(*p);
      }
      ++p;
    } else if (const char* stop = skip_plain_text(p + 1);
               *stop == '"' && std::none_of(p, stop, [](uint8_t c) { return c < ' '; })) {
      append_padded(out, p, stop + 1 - p);
      p = stop + 1;
    } else {
      text.clear();
      text.reserve(1);
      p = append_string(p, text, whole_characters);
      format_json_string(view(text), out);
    }
  }
}

}  // namespace millrace::json
