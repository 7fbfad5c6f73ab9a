#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "sql/lexer.h"
#include "sql/syntax.h"

namespace millrace::sql {

// The parser's place in one script.
//
// A phrase is keywords and symbols with single spaces between them, such as "IF NOT EXISTS".
// Errors never quote the token that was found: next to an unpaired quote it may be a password.
class TokenCursor {
 public:
  using Phrases = std::initializer_list<std::string_view>;

  TokenCursor(std::string_view text, uint32_t file);

  const Token& peek(size_t ahead = 0) const;
  bool at(Token::Kind kind, size_t ahead = 0) const { return peek(ahead).kind == kind; }
  bool at(std::string_view phrase, size_t ahead = 0) const { return match(phrase, ahead) > 0; }
  bool at_any(Phrases phrases, size_t ahead = 0) const;
  bool at_name(size_t ahead = 0) const;
  // Whether a query starts here, as opposed to an expression or join that merely begins with a subquery.
  bool at_query(size_t ahead = 0) const;
  // Whether the phrase occurs in the rest of the statement.
  bool finds_ahead(std::string_view phrase) const;
  bool at_statement_end() const { return at(";") || at(Token::Kind::kEnd); }

  const Token& take();
  bool accept(std::string_view phrase);
  // Gives the first phrase that is there, or "".
  std::string_view accept_any(Phrases phrases);
  void expect(std::string_view phrase);
  std::string_view expect_any(Phrases phrases);

  // `what` says what the message should ask for.
  Name name(std::string_view what);
  // Also takes a reserved word, where nothing else could be meant.
  Name any_name(std::string_view what);
  Name string(std::string_view what);
  // The script's own text, up to `stop`, a semicolon, a string or the end of the line.
  Name unquoted_text(std::string_view stop);
  int integer(std::string_view what, int min, int max);
  Path path(std::string_view what);
  Names names_in_parentheses();

  // Items with commas between them.
  template <typename Parse>
  auto list(Parse parse) {
    std::vector<std::invoke_result_t<Parse, TokenCursor&>> items;
    items.push_back(parse(*this));
    while (accept(",")) {
      items.push_back(parse(*this));
    }
    return items;
  }
  // Takes the symbol that ends a list.
  void close_list(std::string_view closer = ")");

  SourceSpan here() const;
  // From `start` to the end of the last token taken.
  SourceSpan since(SourceSpan start) const;
  // The text of that stretch, without its comments.
  std::string text_since(SourceSpan start) const;
  // The same with one space after each token, so that the layout makes no difference.
  std::string tokens_since(SourceSpan start) const;
  // Whether a line ends between the last token taken and the next.
  bool at_new_line() const;
  [[noreturn]] void fail(std::string_view expected) const;

  // Counts levels of the tree while it lives, and throws past kMaxNesting.
  class Nesting {
   public:
    explicit Nesting(TokenCursor& cursor) : cursor_(cursor), outer_depth_(cursor.depth_) {}
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { cursor_.depth_ = outer_depth_; }

    void deepen();

   private:
    TokenCursor& cursor_;
    int outer_depth_;
  };

 private:
  // The number of tokens that the phrase takes; 0 if it is not there.
  size_t match(std::string_view phrase, size_t ahead) const;
  void mark_queries();
  void report_unpaired_quote() const;

  std::string_view text_;
  uint32_t file_;
  std::vector<Token> tokens_;
  std::vector<bool> starts_query_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace millrace::sql
