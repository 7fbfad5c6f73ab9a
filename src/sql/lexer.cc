#include "sql/lexer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

#include "sql/characters.h"
#include "sql/escapes.h"

namespace millrace::sql {
namespace {

using Kind = Token::Kind;

// A token and its part of the tree take far more memory than its text.
constexpr size_t kMaxTokens = 2'000'000;

bool is_word_character(char32_t code) {
  if (code < 0x80) {
    return absl::ascii_isalnum(code) || code == '_' || code == '$';
  }
  return code > 0xA0 && !is_blank(code) && !ascii_lookalike(code);
}

std::string describe_stray(char32_t code) {
  if (code == '"') {
    return "double quotes mean nothing in Flink SQL; write a string as 'text' and a name as `name`";
  }
  if (code < ' ') {
    return "this is an invisible control character, such as a terminal's colour code; delete it";
  }
  const std::optional<char> plain = ascii_lookalike(code);
  if (!plain) {
    return code == '#' ? "this character does not belong in SQL; a comment starts with --"
                       : "this character does not belong in SQL";
  }
  std::string shown;
  append_utf8(shown, code);
  if (*plain == '\'' || *plain == '"') {
    return absl::StrCat(shown, " is a curly or full-width quote; type the plain quote ' instead");
  }
  return absl::StrCat(shown, " is full-width or typographic punctuation; type the plain ", std::string(1, *plain),
                      " instead");
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Token next() {
    skip_blanks_and_comments();
    begin_ = at_;
    if (at_ == text_.size()) {
      return make(Kind::kEnd, "");
    }
    if (++count_ > kMaxTokens) {
      return invalid(absl::StrCat("a script has at most ", kMaxTokens, " words, values and symbols"));
    }
    if (peek() == '\'') {
      return string();
    }
    if (peek() == '`') {
      return quoted_name();
    }
    if (absl::ascii_isdigit(peek()) || (peek() == '.' && absl::ascii_isdigit(peek(1)))) {
      return number();
    }
    if (rest().starts_with("${")) {
      return invalid("a ${...} placeholder works only inside an option's quoted value");
    }
    return is_word_character(first_character(rest()).code) ? word() : symbol();
  }

 private:
  std::string_view rest() const { return text_.substr(at_); }
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  std::string_view taken() const { return text_.substr(begin_, at_ - begin_); }

  Token make(Kind kind, std::string text) const {
    return {.kind = kind,
            .begin = static_cast<uint32_t>(begin_),
            .end = static_cast<uint32_t>(at_),
            .text = std::move(text)};
  }
  Token unclosed(std::string problem) {
    Token token = invalid(std::move(problem));
    token.unclosed = true;
    return token;
  }

  Token invalid(std::string problem) {
    at_ = begin_ + first_character(text_.substr(begin_)).size;
    return make(Kind::kInvalid, std::move(problem));
  }

  void skip_while(bool (*accepts)(char32_t)) {
    while (at_ < text_.size()) {
      const Character character = first_character(rest());
      if (!accepts(character.code)) {
        return;
      }
      at_ += character.size;
    }
  }
  void skip_digits() {
    skip_while([](char32_t code) { return code >= '0' && code <= '9'; });
  }

  // Stops before a comment that never ends, which symbol() reports.
  void skip_blanks_and_comments() {
    while (true) {
      skip_while(is_blank);
      if (rest().starts_with("--") || rest().starts_with("//")) {
        at_ = std::min(text_.find('\n', at_), text_.size());
        continue;
      }
      const size_t close = rest().starts_with("/*") && peek(2) != '+' ? rest().find("*/", 2) : std::string_view::npos;
      if (close == std::string_view::npos) {
        return;
      }
      at_ += close + 2;
    }
  }

  // Reads up to the closing `quote`, which stands for itself when doubled.
  std::optional<std::string> quoted(char quote, bool backslash_escapes = false) {
    std::string value;
    for (++at_; at_ < text_.size(); ++at_) {
      if (backslash_escapes && peek() == '\\' && at_ + 1 < text_.size()) {
        value += text_[at_++];
      } else if (peek() == quote) {
        ++at_;
        if (peek() != quote) {
          return value;
        }
      }
      value += peek();
    }
    return std::nullopt;
  }

  Token quoted_name() {
    std::optional<std::string> name = quoted('`');
    if (!name || name->contains('\n')) {
      return invalid("this name has no closing backtick on its line");
    }
    return name->empty() ? invalid("a name cannot be empty") : make(Kind::kQuotedName, std::move(*name));
  }

  // `prefix` is what stands before the quote, in upper case.
  Token string(std::string_view prefix = "") {
    std::optional<std::string> value = quoted('\'', prefix == "E");
    if (!value) {
      return unclosed("this string has no closing quote; a quote inside a string is written twice, as in 'it''s'");
    }
    if (prefix == "X") {
      std::string bytes;
      return absl::HexStringToBytes(*value, &bytes) ? make(Kind::kBinary, std::move(bytes))
                                                    : invalid("a binary string takes pairs of hexadecimal digits");
    }
    if (prefix == "E") {
      value = decode_c_escapes(*value);
    } else if (prefix == "U&") {
      value = decode_unicode_escapes(*value, unicode_escape_character());
    }
    return value ? make(Kind::kString, std::move(*value)) : invalid("this string has an escape that is no character");
  }

  char unicode_escape_character() {
    constexpr std::string_view kKeyword = "UESCAPE";
    const size_t string_end = at_;
    skip_blanks_and_comments();
    if (absl::StartsWithIgnoreCase(rest(), kKeyword)) {
      at_ += kKeyword.size();
      skip_blanks_and_comments();
      if (peek() == '\'' && peek(2) == '\'') {
        at_ += 3;
        return text_[at_ - 2];
      }
    }
    at_ = string_end;
    return '\\';
  }

  Token number() {
    skip_digits();
    if (peek() == '.') {
      ++at_;
      skip_digits();
    }
    const size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if (absl::ascii_toupper(peek()) == 'E' && absl::ascii_isdigit(peek(1 + sign))) {
      at_ += 1 + sign;
      skip_digits();
    }
    return make(Kind::kNumber, std::string(taken()));
  }

  Token word() {
    skip_while(is_word_character);
    std::string upper = absl::AsciiStrToUpper(taken());
    if (upper == "U" && rest().starts_with("&'")) {
      ++at_;
      return string("U&");
    }
    // Flink's plans write text so.
    if (upper == "_UTF" && rest().starts_with("-16LE'")) {
      at_ = text_.find('\'', at_);
      return string();
    }
    const bool is_prefix = upper == "X" || upper == "E" || upper == "N" || upper == "_UTF8" || upper == "_UTF16";
    return is_prefix && peek() == '\'' ? string(upper) : make(Kind::kWord, std::move(upper));
  }

  Token symbol() {
    if (in_hint_ ? rest().starts_with("*/") : rest().starts_with("/*+")) {
      at_ += in_hint_ ? 2 : 3;
      in_hint_ = !in_hint_;
    } else if (rest().starts_with("/*")) {
      return unclosed("this comment has no closing */");
    } else if (std::ranges::contains(kPairs, rest().substr(0, 2))) {
      at_ += 2;
    } else if (std::string_view("()[]{},;.+-*/%<>=|?^:").contains(peek())) {
      ++at_;
    } else {
      return invalid(describe_stray(first_character(rest()).code));
    }
    return make(Kind::kSymbol, std::string(taken()));
  }

  static constexpr std::string_view kPairs[] = {"<=", ">=", "<>", "!=", "||", "=>"};

  std::string_view text_;
  size_t begin_ = 0;  // Of the token being read.
  size_t at_ = 0;
  size_t count_ = 0;
  bool in_hint_ = false;
};

}  // namespace

bool is_any(const Token& token, std::span<const std::string_view> spellings) {
  return std::ranges::any_of(spellings, [&](std::string_view spelling) { return token.is(spelling); });
}

std::vector<Token> tokenize(std::string_view text) {
  Lexer lexer(text);
  std::vector<Token> tokens;
  while (tokens.empty() || (tokens.back().kind != Kind::kEnd && tokens.back().kind != Kind::kInvalid)) {
    tokens.push_back(lexer.next());
  }
  return tokens;
}

}  // namespace millrace::sql
