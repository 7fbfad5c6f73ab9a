#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "core/text/json_syntax.h"

// JSON inside a string. A value is the stretch of text that spells it, within a Document. Every function here checks
// what it passes over, and throws BrokenJson.
namespace millrace::json {

using Value = std::string_view;

// A copy of some text, with the ending that the scanner needs.
class Document {
 public:
  // Returns where the first value begins. Earlier values become invalid.
  const char* load(std::string_view text);
  // The text's one value; anything after it is an error.
  Value load_whole(std::string_view text);

 private:
  Bytes text_;
};

inline Value value_at(const char* p) { return {p, skip_value(p, 0)}; }
inline bool is_container(Value value) { return value.front() == '{' || value.front() == '['; }
inline bool is_number(Value value) { return value.front() == '-' || is_digit(value.front()); }

// Calls `visit(key, value)`, whose key is valid until `scratch` is used again. Returns the end of the object.
const char* for_each_member(const char* p, Bytes& scratch, const auto& visit) {
  ++p;
  for (bool first = true; next_item<'}'>(p, first); first = false) {
    expect_key(p);
    std::string_view key;
    const char* begin = skip_colon(read_string(p, scratch, key));
    p = skip_value(begin, 1);
    visit(key, Value(begin, p));
  }
  return p;
}

// The elements of an array, or the values of an object. A scalar has none.
std::vector<Value> children_of(Value value);

// A string's text, or another value as append_normalized() spells it. False if it holds half a surrogate pair.
bool append_text(Value value, Bytes& out);

// The value as Flink's JSON functions write it: no blanks, keys sorted, the last of equal keys, and numbers as Java's.
struct Normalized {
  bool whole_characters = true;
  bool repeated_key = false;
};
// A VARIANT has no zeros at the end of a fraction, and takes a number with an exponent for a DOUBLE.
Normalized append_normalized(Value value, Bytes& out, bool as_variant = false);

// An object's members as they are written: sorted by key, and of equal keys only the last. Returns whether there were
// none such. `key_of` gives a member's key.
template <typename Member>
bool sort_members(std::vector<Member>& members, const auto& key_of) {
  if (std::ranges::adjacent_find(members, std::greater_equal(), key_of) == members.end()) {
    return true;
  }
  std::ranges::reverse(members);
  std::ranges::stable_sort(members, {}, key_of);
  const auto repeated = std::ranges::unique(members, {}, key_of);
  members.erase(repeated.begin(), repeated.end());
  return repeated.empty();
}

}  // namespace millrace::json
