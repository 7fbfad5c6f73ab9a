#include "server/sql/script_text.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/text/sql_quoting.h"
#include "core/text/utf8.h"

namespace millrace::server {

using Kind = sql::Token::Kind;

const ConnectorRegistry& known_connectors() {
  static const ConnectorRegistry kRegistry = builtin_connectors();
  return kRegistry;
}

std::vector<sql::Token> tokens_of(std::string_view text) {
  constexpr int kMostInvalidTokens = 100;  // Each may cost a search to the end of the text.
  // As in SourceFiles, a lone carriage return ends a line, and so a comment.
  std::string plain(text);
  std::ranges::replace(plain, '\r', '\n');
  std::vector<sql::Token> tokens;
  uint32_t start = plain.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  for (int invalid = 0; invalid < kMostInvalidTokens && start < plain.size(); ++invalid) {
    for (sql::Token& token : sql::tokenize(std::string_view(plain).substr(start))) {
      if (token.kind == Kind::kEnd) {
        return tokens;
      }
      token.begin += start;
      token.end = std::max(token.end + start, token.begin + 1);
      tokens.push_back(std::move(token));
    }
    start = tokens.back().end;
  }
  return tokens;
}

std::vector<Tokens> statements_of(Tokens tokens) {
  std::vector<Tokens> statements;
  size_t first = 0;
  for (size_t at = 0; at <= tokens.size(); ++at) {
    if (at == tokens.size() || tokens[at].is(";")) {
      if (at > first) {
        statements.push_back(tokens.subspan(first, at - first));
      }
      first = at + 1;
    }
  }
  return statements;
}

std::string name_of(const sql::Token& token, std::string_view text) {
  if (token.kind == Kind::kWord) {
    return std::string(text.substr(token.begin, token.end - token.begin));
  }
  return token.kind == Kind::kQuotedName ? token.text : "";
}

std::string created_table(Tokens statement, std::string_view text) {
  size_t at = 0;
  const auto accept = [&](std::string_view word) {
    return at < statement.size() && statement[at].is(word) && ++at > 0;
  };
  if (!accept("CREATE")) {
    return "";
  }
  accept("TEMPORARY");
  if (!accept("TABLE") || (accept("IF") && !(accept("NOT") && accept("EXISTS")))) {
    return "";
  }
  while (at + 2 < statement.size() && statement[at + 1].is(".")) {
    at += 2;
  }
  return at < statement.size() ? name_of(statement[at], text) : "";
}

std::string quote_name(std::string_view name) {
  if (name.empty() || name.find_first_of("\r\n") != std::string_view::npos || !is_utf8(name)) {
    throw_invalid(
        absl::StrCat("the name ", quote(name), " is empty, has a line break or is not UTF-8, so SQL cannot spell it"));
  }
  return sql_name(name);
}

}  // namespace millrace::server
