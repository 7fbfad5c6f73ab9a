#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>
#include <string>

#include "core/parse_value.h"
#include "core/text/utf8.h"
#include "functions/builtins.h"
#include "functions/text/characters.h"
#include "functions/text/hex.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

using enum Family;
using Part = std::optional<std::string_view>;

// The schemes that java.net.URL knows.
constexpr std::string_view kProtocols[] = {"https", "http", "ftp", "file", "jar", "mailto"};

// Cuts off what follows the first `mark`.
Part cut_at(std::string_view& text, char mark) {
  const size_t found = text.find(mark);
  if (found == std::string_view::npos) {
    return std::nullopt;
  }
  return std::exchange(text, text.substr(0, found)).substr(found + 1);
}

// A URL as java.net.URL reads it: nothing is decoded or normalized.
struct Url {
  std::string_view protocol;
  Part authority;
  Part user_info;
  std::string_view host;
  std::string_view file;
  std::string_view path;
  Part query;
  Part reference;

  bool parse(std::string_view text) {
    text = trim(text);
    text.remove_prefix(absl::StartsWithIgnoreCase(text, "url:") ? 4 : 0);
    reference = cut_at(text, '#');
    const Part rest = cut_at(text, ':');
    const auto* known = std::ranges::find_if(kProtocols, [&](auto each) { return absl::EqualsIgnoreCase(each, text); });
    if (!rest || known == std::end(kProtocols)) {
      return false;
    }
    protocol = *known;
    file = *rest;
    if (absl::ConsumePrefix(&file, "//")) {
      authority = {file.begin(), std::ranges::find_if(file, [](char c) { return c == '/' || c == '?'; })};
      file.remove_prefix(authority->size());
    }
    path = file;
    query = cut_at(path, '?');
    return !authority || parse_authority(*authority);
  }

  bool parse_authority(std::string_view text) {
    if (const Part after = cut_at(text, '@')) {
      if (after->contains('@')) {
        return true;
      }
      user_info = std::exchange(text, *after);
    }
    host = text.substr(0, text.starts_with('[') ? text.find(']') + 1 : text.find(':'));
    text.remove_prefix(host.size());
    return text.empty() || (text.front() == ':' && std::ranges::all_of(text.substr(1), absl::ascii_isdigit));
  }

  Part part(std::string_view name) const {
    const std::pair<std::string_view, Part> parts[] = {
        {"HOST", host},     {"PATH", path}, {"QUERY", query},         {"PROTOCOL", protocol},
        {"REF", reference}, {"FILE", file}, {"AUTHORITY", authority}, {"USERINFO", user_info}};
    const auto* found = std::ranges::find_if(parts, [name](const auto& each) { return each.first == name; });
    return found == std::end(parts) ? std::nullopt : found->second;
  }
};

Part parameter(std::string_view query, std::string_view key) {
  for (std::string_view pair : absl::StrSplit(query, '&')) {
    if (absl::ConsumePrefix(&pair, key) && absl::ConsumePrefix(&pair, "=")) {
      return pair;
    }
  }
  return std::nullopt;
}

Failure parse_url(Bytes& out, std::string_view text, std::string_view name, Rest key) {
  Url url;
  Part part = url.parse(text) ? url.part(name) : std::nullopt;
  if (key.size() > 0) {
    part = part && name == "QUERY" ? parameter(*part, value_of<std::string_view>(key[0])) : std::nullopt;
  }
  append(out, part.value_or(""));
  return part ? Failure{} : kNullResult;
}

Expression bind_parse_url(Binding& binding) {
  binding.expect({kText, kText, kText}, 1);
  return binding.call(Type::string(), vectorize<parse_url>());
}

void url_encode(Bytes& out, std::string_view text) {
  char* place = out.extend(3 * text.size());
  for (const unsigned char byte : text) {
    if (absl::ascii_isalnum(byte) || byte == '.' || byte == '-' || byte == '_' || byte == '*' || byte == ' ') {
      *place++ = static_cast<char>(byte == ' ' ? '+' : byte);
    } else {
      *place++ = '%';
      *place++ = kUpperHexDigits[byte >> 4];
      *place++ = kUpperHexDigits[byte & 15];
    }
  }
  out.resize(place - out.begin());
}

Failure url_decode(Bytes& out, std::string_view text) {
  const size_t begin = out.size();
  char* place = out.extend(text.size());
  int all_bits = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      *place++ = text[i] == '+' ? ' ' : text[i];
      continue;
    }
    const int byte = i + 2 < text.size() ? (hex_value(text[i + 1]) * 16) + hex_value(text[i + 2]) : -1;
    if (byte < 0) {
      return kNullResult;
    }
    all_bits |= byte;
    *place++ = static_cast<char>(byte);
    i += 2;
  }
  out.resize(place - out.begin());
  if (all_bits >= 0x80 && !is_utf8(view(out).substr(begin))) {
    const std::string bytes(view(out).substr(begin));
    out.resize(begin);
    for (std::string_view rest = bytes; !rest.empty();) {
      append_code_point(take_code_point(rest), out);
    }
  }
  return {};
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "PARSE_URL",
     .syntax = "PARSE_URL(url, part), PARSE_URL(url, 'QUERY', key)",
     .doc =
         "A URL's PROTOCOL, AUTHORITY, USERINFO, HOST, FILE, PATH, QUERY or REF, or one parameter, not decoded. NULL "
         "if it has none, or if its protocol is not http, https, ftp, file, jar or mailto.",
     .example = {"PARSE_URL('https://example.com/?q=mill', 'QUERY', 'q')", "mill"},
     .bind = bind_parse_url},
    {.names = "URL_ENCODE",
     .syntax = "URL_ENCODE(string)",
     .doc = "Encodes text as a web form does.",
     .example = {"URL_ENCODE('a b&c')", "a+b%26c"},
     .bind = [](Binding& binding) { return binding.strict_call({kText}, Type::string(), vectorize<url_encode>()); }},
    {.names = "URL_DECODE",
     .syntax = "URL_DECODE(string)",
     .doc = "The reverse. NULL for a `%` without two digits; bytes that are no character become U+FFFD.",
     .example = {"URL_DECODE('a+b%26c')", "a b&c"},
     .bind = [](Binding& binding) { return binding.call({kText}, Type::string(), vectorize<url_decode>()); }},
};

}  // namespace

std::span<const FunctionDefinition> url_functions() { return kFunctions; }

}  // namespace millrace
