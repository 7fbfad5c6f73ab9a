#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// ClickHouse's quoting, in both directions.
namespace millrace::clickhouse {

std::string quote_name(std::string_view name);
std::string quote_literal(std::string_view text);

// Removes a quoted name or literal from the front of `text`, whose first character is the quote, and gives its content.
// Gives nothing if the quote is never closed.
std::optional<std::string> take_quoted(std::string_view& text);

// The content of a quoted name or literal; other text as it is.
std::string unquoted(std::string_view text);

// Splits at the commas that are outside parentheses and quotes.
std::vector<std::string_view> split_list(std::string_view text);

// The names in an expression, without their quotes.
struct Mentions {
  std::vector<std::string> functions;
  std::vector<std::string> columns;  // With keywords, which cannot be told from them.
};
Mentions find_mentions(std::string_view expression);

using TextRows = std::vector<std::vector<std::string>>;
// The rows end at an empty line. The user's profile may ask for extremes, which follow it, and for CRLF.
TextRows parse_tab_separated(std::string_view text);

struct TableName {
  std::string database;  // Empty for the user's default.
  std::string table;

  // Reads "table" or "database.table"; either part may be in backticks or double quotes.
  static std::optional<TableName> parse(std::string_view text);

  std::string sql() const;
  // As sql(), but without quotes that are not needed.
  std::string shown() const;

  bool operator==(const TableName&) const = default;
};

}  // namespace millrace::clickhouse
