#include "sql/masking.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

#include "sql/characters.h"
#include "sql/lexer.h"

namespace millrace::sql {
namespace {

using Kind = Token::Kind;

constexpr std::string_view kHarmlessKeys[] = {"connector",
                                              "format",
                                              "key.format",
                                              "value.format",
                                              "key.fields",
                                              "path",
                                              "topic",
                                              "topic-pattern",
                                              "table-name",
                                              "driver",
                                              "tableName",
                                              "connector.type",
                                              "connector.table",
                                              "number-of-rows",
                                              "properties.bootstrap.servers",
                                              "rows-per-second",
                                              "type",
                                              "default-database",
                                              "pipeline.name",
                                              "properties.group.id"};
constexpr std::string_view kHarmlessPrefixes[] = {"csv.",
                                                  "lookup.",
                                                  "properties.auto.",
                                                  "properties.fetch.",
                                                  "properties.max.",
                                                  "restart-strategy",
                                                  "state.",
                                                  "execution.",
                                                  "fields.",
                                                  "jobmanager.memory.",
                                                  "taskmanager.",
                                                  "json.",
                                                  "outbox.",
                                                  "parallelism.",
                                                  "scan.",
                                                  "sink.",
                                                  "sql.",
                                                  "table."};
constexpr std::string_view kSecretWords[] = {"pass", "pwd", "secret", "token", "jaas", "credential"};

constexpr std::string_view kStatementStarts[] = {";",    "(",    "ALTER",     "BEGIN",   "CREATE", "DESC",   "DESCRIBE",
                                                 "DROP", "END",  "EXECUTE",   "EXPLAIN", "INSERT", "RESET",  "SELECT",
                                                 "SET",  "SHOW", "STATEMENT", "TABLE",   "USE",    "VALUES", "WITH"};
constexpr std::string_view kAfterOptions[] = {",", "*/", "AS", "LIKE"};

bool mentions_secret(std::string_view text) {
  return std::ranges::any_of(kSecretWords, [&](auto word) { return absl::StrContainsIgnoreCase(text, word); });
}

class Masker {
 public:
  explicit Masker(std::string_view text) : text_(text), tokens_(tokenize(text)) {}

  std::vector<ByteRange> run() && {
    for (; at_ < tokens_.size(); ++at_) {
      hide_comments_before();
      if (token().kind == Kind::kInvalid) {
        visit_invalid();
      } else if (state_ == State::kPlain) {
        visit_plain();
      } else if (state_ == State::kOptions) {
        visit_option();
      } else {
        visit_broken();
      }
    }
    return std::move(hidden_);
  }

 private:
  enum class State : uint8_t { kPlain, kOptions, kBroken };

  const Token& token(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& earlier(size_t back) const { return tokens_[at_ - std::min(at_, back)]; }
  std::string_view between(size_t begin, size_t end) const { return text_.substr(begin, end - begin); }
  static bool is_key(const Token& token) { return token.kind == Kind::kString && looks_like_key(token.text); }
  bool touches_a_word() const {
    return token(1).begin == token().end && (token(1).kind == Kind::kWord || token(1).kind == Kind::kNumber);
  }

  void hide(size_t begin, size_t end) {
    const bool continues = !hidden_.empty() && (state_ == State::kBroken || hidden_.back().end == begin) &&
                           hidden_.back().end >= earlier(1).end;
    if (continues && !between(hidden_.back().end, begin).contains('\n')) {
      hidden_.back().end = end;
    } else if (begin < end) {
      hidden_.push_back({.begin = begin, .end = end});
    }
  }
  void hide_inside_quotes() {
    const size_t open = text_.find_first_of("'`", token().begin);
    hide(open + 1, token().end - 1);
  }
  void give_up() {
    hide(token().begin, token().end);
    state_ = State::kBroken;
  }

  void hide_comments_before() {
    const size_t gap_begin = at_ == 0 ? 0 : earlier(1).end;
    const std::string_view gap = between(gap_begin, token().begin);
    if (const size_t opener = gap.find_first_of("-/"); opener != gap.npos) {
      hide(gap_begin + opener + 2, gap_begin + absl::StripTrailingAsciiWhitespace(gap).size());
    }
  }

  bool starts_options() const {
    const Token& next = token(1);
    const bool list_follows = next.is("(") || next.kind == Kind::kString || next.kind == Kind::kInvalid;
    return ((token().is("WITH") || token().is("OPTIONS")) && list_follows) ||
           (token().is("SET") && !earlier(1).is("STATEMENT")) ||
           (token().kind != Kind::kString && mentions_secret(token().text) && next.is("=") &&
            token(2).kind != Kind::kWord);
  }

  void visit_plain() {
    const bool is_string = token().kind == Kind::kString;
    if (is_key(token()) && token(1).is("=") && (token(2).kind == Kind::kString || mentions_secret(token().text))) {
      state_ = State::kOptions;
    } else if (is_string && touches_a_word()) {
      // What follows an unpaired quote is inside out.
      hide_inside_quotes();
      state_ = State::kBroken;
    } else if (is_string ? may_embed_secret(token().text)
                         : token().kind == Kind::kQuotedName && token().text.contains('\'')) {
      hide_inside_quotes();
    } else if (starts_options()) {
      state_ = State::kOptions;
    } else if ((at_ == 0 || earlier(1).is(";")) && !is_any(token(), kStatementStarts)) {
      state_ = State::kBroken;
    }
  }

  void visit_option() {
    if (token().kind == Kind::kString && earlier(1).is("=")) {
      if (!is_key(earlier(2)) || !is_harmless_value(earlier(2).text, token().text)) {
        hide_inside_quotes();
      }
    } else if (ends_options()) {
      state_ = State::kPlain;
    } else if (is_key(token()) ? !token(1).is("=") : !token().is("(") && !token().is(",") && !token().is("=")) {
      give_up();
    }
  }

  // What follows must make sense too, or the symbol could be part of a value that lost its quotes.
  bool ends_options() const {
    const Token& next = token(1);
    const bool goes_on = is_any(next, kStatementStarts) || is_any(next, kAfterOptions) || next.kind == Kind::kEnd ||
                         (next.kind != Kind::kString && between(token().end, next.begin).contains('\n'));
    return (token().is(")") || token().is(";")) && !earlier(1).is("=") && goes_on;
  }

  void visit_broken() {
    if (token().is(";") && (token(1).kind == Kind::kEnd || between(token().end, token(1).begin).contains('\n'))) {
      state_ = State::kPlain;
    } else {
      hide(token().begin, token().end);
    }
  }

  // No tokens follow, so the rest is judged as a whole.
  void visit_invalid() {
    const std::string_view rest = text_.substr(token().begin);
    const char32_t code = first_character(rest).code;
    const bool is_quote = code == '\'' || code == '"' || code == '`' || ascii_lookalike(code) == '\'';
    if (state_ == State::kBroken || (state_ == State::kOptions && !is_quote && !ascii_lookalike(code))) {
      hide(token().begin, text_.size());
      return;
    }
    const std::string_view line = rest.substr(0, rest.find('\n'));
    const bool harmless = state_ == State::kPlain && !is_quote && line.find_first_of("'\"=/-") == line.npos &&
                          !line.contains("‘") && !line.contains("“") && !mentions_secret(line);
    hide(harmless ? token().begin + line.size() : token().end, text_.size());
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  State state_ = State::kPlain;
  std::vector<ByteRange> hidden_;
};

}  // namespace

std::vector<ByteRange> find_possible_secrets(std::string_view text) { return Masker(text).run(); }

bool may_embed_secret(std::string_view text) {
  return (text.contains('@') && text.contains(':')) || (text.contains('=') && mentions_secret(text)) ||
         (text.contains("://") && text.contains('?'));
}

bool is_harmless_value(std::string_view key, std::string_view value) {
  const bool known = std::ranges::contains(kHarmlessKeys, key) ||
                     std::ranges::any_of(kHarmlessPrefixes, [&](auto prefix) { return key.starts_with(prefix); });
  const bool may_name_a_user = value.contains("://") && std::ranges::count(value, ':') > 1;
  return known && !may_name_a_user && !mentions_secret(key) && !mentions_secret(value) &&
         value.find_first_of("=@?'\n") == value.npos;
}

std::string mask_secrets(std::string_view text) {
  std::string masked;
  size_t at = 0;
  for (const ByteRange& secret : find_possible_secrets(text)) {
    masked.append(text.substr(at, std::max(secret.begin, at) - at)).append("***");
    at = std::max(secret.end, at);
  }
  return masked.append(text.substr(at));
}

bool looks_like_key(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  return !text.empty() && std::ranges::all_of(text, [](unsigned char byte) {
    return absl::ascii_isalnum(byte) || byte >= 0x80 || std::string_view("._-#$").contains(static_cast<char>(byte));
  });
}

}  // namespace millrace::sql
