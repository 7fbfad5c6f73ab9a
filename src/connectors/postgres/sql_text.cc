#include "connectors/postgres/sql_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "core/error.h"
#include "core/format_value.h"

namespace millrace::postgres {
namespace {

void refuse_nul(std::string_view text) {
  if (text.contains('\0')) {
    throw_failed(absl::StrCat("PostgreSQL cannot take ", quote(text), ", which holds a NUL character"));
  }
}

}  // namespace

std::string quote_identifier(std::string_view name) {
  refuse_nul(name);
  return absl::StrCat("\"", absl::StrReplaceAll(name, {{"\"", "\"\""}}), "\"");
}

std::string quote_literal(std::string_view text) {
  refuse_nul(text);
  return absl::StrCat(text.contains('\\') ? "E'" : "'", absl::StrReplaceAll(text, {{"'", "''"}, {"\\", "\\\\"}}), "'");
}

void append_array_element(std::string& out, std::string_view text) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      out += '\\';
    }
    out += c;
  }
  out += '"';
}

void for_each_array_element(std::string_view literal, const std::function<void(std::string_view)>& use) {
  std::string element;
  size_t solid = 0;  // Blanks after so many bytes are no part of the element.
  bool bare = true;
  bool in_quotes = false;
  for (size_t i = literal.find('{'); i < literal.size(); ++i) {
    const char c = literal[i];
    if (c == '"') {
      in_quotes = !in_quotes;
      bare = false;
    } else if (c == '\\' && i + 1 < literal.size()) {
      element += literal[++i];
      solid = element.size();
      bare = false;
    } else if (!in_quotes && (c == '{' || c == ',' || c == '}')) {
      element.resize(solid);
      if (!bare || (!element.empty() && !absl::EqualsIgnoreCase(element, "NULL"))) {
        use(element);
      }
      element.clear();
      solid = 0;
      bare = true;
    } else if (in_quotes || !absl::ascii_isspace(c)) {
      element += c;
      solid = element.size();
    } else if (!element.empty()) {
      element += c;
    }
  }
}

}  // namespace millrace::postgres
