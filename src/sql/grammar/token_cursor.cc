#include "sql/grammar/token_cursor.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sql/reserved_words.h"

namespace millrace::sql {
namespace {

using Kind = Token::Kind;

std::string spell(std::string_view phrase) {
  return absl::ascii_isalpha(phrase[0]) ? std::string(phrase) : absl::StrCat("'", phrase, "'");
}

}  // namespace

TokenCursor::TokenCursor(std::string_view text, uint32_t file) : text_(text), file_(file), tokens_(tokenize(text)) {
  mark_queries();
}

// Goes backwards, so that each parenthesis is judged once, by what it holds and what follows its partner.
void TokenCursor::mark_queries() {
  starts_query_.resize(tokens_.size());
  std::vector<size_t> closers;
  for (size_t i = tokens_.size() - 1; i-- > 0;) {
    if (at(")", i)) {
      closers.push_back(i);
    } else if (!at("(", i)) {
      starts_query_[i] = at_any({"SELECT", "WITH", "VALUES"}, i) || (at("TABLE", i) && !at("(", i + 1));
    } else if (!closers.empty()) {
      starts_query_[i] = starts_query_[i + 1] &&
                         at_any({")", "UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "LIMIT", "OFFSET", "FETCH"},
                                closers.back() + 1);
      closers.pop_back();
    }
  }
}

const Token& TokenCursor::peek(size_t ahead) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

size_t TokenCursor::match(std::string_view phrase, size_t ahead) const {
  for (size_t count = 1;; ++count) {
    const size_t space = phrase.find(' ');
    if (!peek(ahead + count - 1).is(phrase.substr(0, space))) {
      return 0;
    }
    if (space == std::string_view::npos) {
      return count;
    }
    phrase.remove_prefix(space + 1);
  }
}

bool TokenCursor::at_any(Phrases phrases, size_t ahead) const {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return at(phrase, ahead); });
}

bool TokenCursor::at_name(size_t ahead) const {
  return at(Kind::kQuotedName, ahead) || (at(Kind::kWord, ahead) && !is_reserved(peek(ahead)));
}

bool TokenCursor::at_query(size_t ahead) const { return starts_query_[std::min(next_ + ahead, tokens_.size() - 1)]; }

bool TokenCursor::finds_ahead(std::string_view phrase) const {
  for (size_t ahead = 0; next_ + ahead < tokens_.size() && !at(";", ahead); ++ahead) {
    if (at(phrase, ahead)) {
      return true;
    }
  }
  return false;
}

const Token& TokenCursor::take() {
  if (next_ + 1 == tokens_.size()) {
    fail("more");
  }
  return tokens_[next_++];
}

bool TokenCursor::accept(std::string_view phrase) {
  const size_t count = match(phrase, 0);
  next_ += count;
  return count > 0;
}

std::string_view TokenCursor::accept_any(Phrases phrases) {
  const auto* found = std::ranges::find_if(phrases, [&](std::string_view phrase) { return accept(phrase); });
  return found == phrases.end() ? "" : *found;
}

void TokenCursor::expect(std::string_view phrase) { expect_any({phrase}); }

std::string_view TokenCursor::expect_any(Phrases phrases) {
  const std::string_view found = accept_any(phrases);
  if (found.empty()) {
    fail(absl::StrJoin(phrases, " or ", [](std::string* out, std::string_view phrase) { *out += spell(phrase); }));
  }
  return found;
}

Name TokenCursor::name(std::string_view what) {
  if (is_reserved(peek())) {
    fail(absl::StrCat(what, "; a reserved word is a name only between backticks"));
  }
  return any_name(what);
}

Name TokenCursor::any_name(std::string_view what) {
  if (!at(Kind::kWord) && !at(Kind::kQuotedName)) {
    fail(what);
  }
  const SourceSpan span = here();
  const Token& token = take();
  return {.text = token.kind == Kind::kWord ? std::string(text_.substr(span.begin, span.end - span.begin)) : token.text,
          .span = span};
}

Name TokenCursor::string(std::string_view what) {
  if (!at(Kind::kString)) {
    fail(absl::StrCat(what, " in single quotes"));
  }
  const SourceSpan span = here();
  return {.text = take().text, .span = span};
}

Name TokenCursor::unquoted_text(std::string_view stop) {
  const SourceSpan start = here();
  take();
  while (!at(stop) && !at_statement_end() && !at(Kind::kString) && !at_new_line()) {
    take();
  }
  const SourceSpan span = since(start);
  return {.text = std::string(text_.substr(span.begin, span.end - span.begin)), .span = span};
}

int TokenCursor::integer(std::string_view what, int min, int max) {
  int value = 0;
  if (!at(Kind::kNumber) || !absl::SimpleAtoi(peek().text, &value) || value < min || value > max) {
    fail(absl::StrCat(what, " from ", min, " to ", max));
  }
  take();
  return value;
}

Path TokenCursor::path(std::string_view what) {
  Path path{.parts = {name(what)}};
  while (accept(".")) {
    path.parts.push_back(any_name(what));
  }
  path.span = since(path.parts[0].span);
  return path;
}

Names TokenCursor::names_in_parentheses() {
  expect("(");
  Names names = list([](TokenCursor& in) { return in.name("a column's name"); });
  close_list();
  return names;
}

void TokenCursor::close_list(std::string_view closer) { expect_any({",", closer}); }

SourceSpan TokenCursor::here() const { return {.file = file_, .begin = peek().begin, .end = peek().end}; }

SourceSpan TokenCursor::since(SourceSpan start) const {
  start.end = tokens_[next_ - 1].end;
  return start;
}

std::string TokenCursor::tokens_since(SourceSpan start) const {
  std::string text;
  for (auto token = std::ranges::lower_bound(tokens_, start.begin, {}, &Token::begin); &*token != &peek(); ++token) {
    absl::StrAppend(&text, text_.substr(token->begin, token->end - token->begin), " ");
  }
  return text;
}

std::string TokenCursor::text_since(SourceSpan start) const {
  std::string text;
  uint32_t end = start.begin;
  for (auto token = std::ranges::lower_bound(tokens_, start.begin, {}, &Token::begin); &*token != &peek(); ++token) {
    const std::string_view gap = text_.substr(end, token->begin - end);
    if (absl::StripAsciiWhitespace(gap).empty()) {
      text += gap;
    } else {
      text += gap.contains('\n') ? '\n' : ' ';
    }
    text += text_.substr(token->begin, token->end - token->begin);
    end = token->end;
  }
  return text;
}

bool TokenCursor::at_new_line() const {
  const uint32_t last_end = tokens_[next_ - 1].end;
  return text_.substr(last_end, peek().begin - last_end).contains('\n');
}

// A string that runs into a word has most likely ended at the quote that was meant to open the next string. The word
// may have passed for an alias.
void TokenCursor::report_unpaired_quote() const {
  for (size_t back = 1; back <= std::min<size_t>(next_, 2); ++back) {
    const Token& string = tokens_[next_ - back];
    const Token& follower = tokens_[next_ - back + 1];
    if (string.kind == Kind::kString && string.end == follower.begin &&
        (follower.kind == Kind::kWord || follower.kind == Kind::kNumber)) {
      throw_invalid(
          "a quote is missing or extra in or before this string; a quote inside a string is written twice, as in "
          "'it''s'",
          {.file = file_, .begin = string.begin, .end = string.end});
    }
  }
}

void TokenCursor::fail(std::string_view expected) const {
  report_unpaired_quote();
  if (at(Kind::kInvalid)) {
    throw_invalid(peek().text, here());
  }
  if (at(Kind::kEnd) && next_ > 0) {
    const uint32_t end = tokens_[next_ - 1].end;
    throw_invalid(absl::StrCat("the script ends too early: expected ", expected),
                  {.file = file_, .begin = end, .end = end});
  }
  throw_invalid(absl::StrCat("expected ", expected), here());
}

void TokenCursor::Nesting::deepen() {
  if (++cursor_.depth_ > kMaxNesting) {
    throw_invalid(absl::StrCat("this is nested more than ", kMaxNesting, " levels deep; move a part into a view"),
                  cursor_.here());
  }
}

}  // namespace millrace::sql
