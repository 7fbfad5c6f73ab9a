#include "sql/statement_splitter.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

#include "core/text/utf8.h"

namespace millrace::sql {
namespace {

// A string's is its prefix and its quote.
std::string opening_of(std::string_view token) {
  return std::string(token.starts_with("/*") ? "/* " : token.substr(0, token.find('\'') + 1));
}

}  // namespace

std::vector<std::string> StatementSplitter::add(std::string_view line) {
  absl::StrAppend(&pending_, line, "\n");
  if (!is_utf8(line)) {
    return {std::exchange(*this, {}).pending_};  // Whoever reads it will say so.
  }
  if (inside_token_ && !may_get_further(line)) {
    return {};
  }
  inside_token_ = false;
  std::vector<std::string> statements;
  const size_t start = scanned_;
  size_t taken = 0;
  for (const Token& token : tokenize(std::string_view(pending_).substr(start))) {
    scanned_ = start + token.begin;
    if (token.kind == Token::Kind::kInvalid) {
      // More lines may close a string or a comment. Any other fault is reported where the statement seems to end.
      inside_token_ = true;
      opening_ = token.unclosed ? opening_of(std::string_view(pending_).substr(scanned_)) : "";
      if (!token.unclosed && absl::StripTrailingAsciiWhitespace(line).ends_with(';')) {
        statements.push_back(pending_.substr(taken));
        *this = {};
        return statements;
      }
    } else if (token.is(";") && !in_set_) {
      statements.push_back(pending_.substr(taken, start + token.end - taken));
      taken = start + token.end;
      words_ = open_cases_ = 0;
    } else if (token.kind != Token::Kind::kEnd) {
      ++words_;
      follow(token);
    }
  }
  pending_.erase(0, taken);
  scanned_ -= taken;
  return statements;
}

// Looks at the line alone: reading a long token again for each of its lines would take quadratic time.
bool StatementSplitter::may_get_further(std::string_view line) const {
  if (opening_.empty()) {
    return line.contains(';');
  }
  const Token first = tokenize(absl::StrCat(opening_, line, "\n")).front();
  return !first.unclosed || first.begin > 0;
}

void StatementSplitter::follow(const Token& token) {
  if (token.is("SET") && after_statement_word_) {
    in_set_ = true;
  } else if (token.is("CASE")) {
    ++open_cases_;
  } else if (token.is(";")) {
    open_cases_ = 0;
  } else if (token.is("END") && open_cases_ > 0) {
    --open_cases_;
  } else if (token.is("END")) {
    in_set_ = false;
  }
  after_statement_word_ = token.is("STATEMENT");
}

}  // namespace millrace::sql
