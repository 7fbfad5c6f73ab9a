#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "sql/lexer.h"

namespace millrace::sql {

// Gathers lines into whole statements. A semicolon ends one, except in a string, a comment or a statement set.
class StatementSplitter {
 public:
  // `line` is without its line break. Gives the statements that it completes, with all text between them.
  std::vector<std::string> add(std::string_view line);
  // Whether no statement has begun.
  bool idle() const { return words_ == 0 && !inside_token_; }
  // What no statement has taken yet.
  const std::string& pending() const { return pending_; }

 private:
  bool may_get_further(std::string_view line) const;
  void follow(const Token& token);

  std::string pending_;
  size_t scanned_ = 0;  // The tokens before this byte are accounted for below.
  size_t words_ = 0;
  bool after_statement_word_ = false;
  bool in_set_ = false;
  size_t open_cases_ = 0;
  bool inside_token_ = false;
  std::string opening_;  // Of the string or comment that is still open; empty for a token that is wrong.
};

}  // namespace millrace::sql
