#include "connectors/clickhouse/sql_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "core/text/utf8.h"

namespace millrace::clickhouse {
namespace {

// Each letter, after a backslash, stands for the control character at the same index.
constexpr std::string_view kEscapeLetters = "0bfnrt";
constexpr std::string_view kEscapedControls{"\0\b\f\n\r\t", kEscapeLetters.size()};

char unescape(char letter) {
  const size_t index = kEscapeLetters.find(letter);
  return index == std::string_view::npos ? letter : kEscapedControls[index];
}

std::string enclose(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) {
    const size_t control = kEscapedControls.find(c);
    if (c == quote || c == '\\' || control != std::string_view::npos) {
      quoted += '\\';
    }
    quoted += control == std::string_view::npos ? c : kEscapeLetters[control];
  }
  return quoted + quote;
}

std::string unescape_field(std::string_view field) {
  std::string text;
  for (size_t i = 0; i < field.size(); ++i) {
    text += field[i] == '\\' && i + 1 < field.size() ? unescape(field[++i]) : field[i];
  }
  return text;
}

std::optional<std::string> take_name_part(std::string_view& text) {
  if (text.starts_with('`') || text.starts_with('"')) {
    return take_quoted(text);
  }
  const std::string_view part = text.substr(0, text.find('.'));
  text.remove_prefix(part.size());
  return std::string(absl::StripAsciiWhitespace(part));
}

std::string quote_if_needed(const std::string& name) {
  const bool plain = !absl::ascii_isdigit(name[0]) &&
                     std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  return plain ? name : quote_name(name);
}

}  // namespace

std::string quote_name(std::string_view name) { return enclose(name, '`'); }

std::string quote_literal(std::string_view text) {
  std::string quoted = enclose(text, '\'');
  if (is_utf8(text)) {
    return quoted;
  }
  std::string escaped;
  for (const char& c : quoted) {
    escaped += absl::ascii_isascii(c) ? std::string(1, c) : "\\x" + absl::BytesToHexString({&c, 1});
  }
  return escaped;
}

std::optional<std::string> take_quoted(std::string_view& text) {
  const char quote = text.front();
  std::string content;
  for (size_t i = 1; i < text.size(); ++i) {
    const bool has_next = i + 1 < text.size();
    if (text[i] == '\\' && has_next) {
      content += unescape(text[++i]);
    } else if (text[i] != quote) {
      content += text[i];
    } else if (has_next && text[i + 1] == quote) {
      content += text[++i];
    } else {
      text.remove_prefix(i + 1);
      return content;
    }
  }
  return std::nullopt;
}

std::string unquoted(std::string_view text) {
  return text.find_first_of("'`\"") == 0 ? take_quoted(text).value_or("") : std::string(text);
}

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  int depth = 0;
  const char* start = text.data();
  while (!text.empty()) {
    const char c = text.front();
    if ((c == '\'' || c == '`' || c == '"') && take_quoted(text)) {
      continue;
    }
    depth += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
    if (c == ',' && depth == 0) {
      items.push_back(absl::StripAsciiWhitespace({start, text.data()}));
      start = text.data() + 1;
    }
    text.remove_prefix(1);
  }
  items.push_back(absl::StripAsciiWhitespace({start, text.data()}));
  return items;
}

Mentions find_mentions(std::string_view expression) {
  const auto is_in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; };
  Mentions mentions;
  while (!expression.empty()) {
    const char first = expression.front();
    std::optional<std::string> name;
    if (is_in_word(first)) {
      name.emplace(expression.begin(), std::ranges::find_if_not(expression, is_in_word));
      expression.remove_prefix(name->size());
    } else if (first == '\'' || first == '`' || first == '"') {
      name = take_quoted(expression);
    }
    if (!name) {
      expression.remove_prefix(std::min<size_t>(1, expression.size()));
    } else if (first != '\'' && !absl::ascii_isdigit(first)) {
      (expression.starts_with('(') ? mentions.functions : mentions.columns).push_back(std::move(*name));
    }
  }
  return mentions;
}

TextRows parse_tab_separated(std::string_view text) {
  TextRows rows;
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    absl::ConsumeSuffix(&line, "\r");
    if (line.empty()) {
      break;
    }
    auto& row = rows.emplace_back();
    for (const std::string_view field : absl::StrSplit(line, '\t')) {
      row.push_back(unescape_field(field));
    }
  }
  return rows;
}

std::optional<TableName> TableName::parse(std::string_view text) {
  TableName name;
  std::optional<std::string> part = take_name_part(text);
  if (part && !part->empty() && text.starts_with('.')) {
    name.database = *part;
    text.remove_prefix(1);
    part = take_name_part(text);
  }
  if (!part || part->empty() || !text.empty()) {
    return std::nullopt;
  }
  name.table = *part;
  return name;
}

std::string TableName::sql() const { return (database.empty() ? "" : quote_name(database) + ".") + quote_name(table); }

std::string TableName::shown() const {
  return (database.empty() ? "" : quote_if_needed(database) + ".") + quote_if_needed(table);
}

}  // namespace millrace::clickhouse
