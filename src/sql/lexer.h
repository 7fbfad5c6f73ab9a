#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::sql {

struct Token {
  enum class Kind : uint8_t {
    kWord,        // A keyword or a name; `text` is in upper case.
    kQuotedName,  // `text` is without the backticks.
    kString,      // `text` is the value.
    kBinary,      // `text` is the bytes.
    kNumber,
    kSymbol,   // An operator or punctuation; "/*+" and "*/" enclose hints.
    kInvalid,  // `text` says what is wrong, without quoting the script.
    kEnd,
  };

  Kind kind = Kind::kEnd;
  uint32_t begin = 0;
  uint32_t end = 0;
  std::string text;
  bool unclosed = false;  // For kInvalid: a string or comment that more text could close.

  // Whether this is the given keyword or symbol.
  bool is(std::string_view spelling) const {
    return (kind == Kind::kWord || kind == Kind::kSymbol) && text == spelling;
  }
};

bool is_any(const Token& token, std::span<const std::string_view> spellings);
inline bool is_any(const Token& token, std::initializer_list<std::string_view> spellings) {
  return is_any(token, std::span(spellings));
}

// Splits UTF-8 text into tokens, of which the last, and only the last, is kEnd or kInvalid. It does not throw, so that
// an earlier syntax error, often the cause of a later invalid token, is the one reported.
std::vector<Token> tokenize(std::string_view text);

}  // namespace millrace::sql
