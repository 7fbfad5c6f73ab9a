#include "connectors/jdbc/url_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "core/error.h"
#include "core/format_value.h"
#include "core/log.h"
#include "core/text/percent_decode.h"

namespace millrace::jdbc {

std::string_view cut_tail(std::string_view& text, char separator) {
  const size_t at = text.find(separator);
  const std::string_view tail = at == std::string_view::npos ? "" : text.substr(at + 1);
  text = text.substr(0, at);
  return tail;
}

Pairs split_pairs(std::string_view text, char separator) {
  Pairs pairs;
  for (std::string_view name : absl::StrSplit(text, separator, absl::SkipWhitespace())) {
    const std::string_view value = cut_tail(name, '=');
    pairs[std::string(absl::StripAsciiWhitespace(name))] = absl::StripAsciiWhitespace(value);
  }
  return pairs;
}

std::string decode_secret(std::string_view encoded) {
  std::string secret = percent_decode(encoded);
  hide_secret(encoded);
  hide_secret(secret);
  return secret;
}

bool lists(std::string_view names, std::string_view name) {
  return absl::StrContainsIgnoreCase(absl::StrCat(" ", names, " "), absl::StrCat(" ", name, " "));
}

void Parameter::reject(std::string_view problem) const {
  throw_invalid(absl::StrCat("the parameter ", quote(name), " ", problem));
}

bool Parameter::flag() const {
  bool on = true;
  if (!value.empty() && !absl::SimpleAtob(value, &on)) {
    reject("must be true or false");
  }
  return on;
}

int64_t Parameter::count(std::string_view unit) const {
  int32_t number = 0;
  if (!absl::SimpleAtoi(value, &number) || number < 0) {
    reject(absl::StrCat("must be a whole number of ", unit));
  }
  return number;
}

HostAndPort read_host(std::string_view text, int default_port, std::string_view form) {
  text = absl::StripAsciiWhitespace(text);
  const bool is_ipv6 = text.starts_with('[');
  const std::string_view host = text.substr(0, is_ipv6 ? text.find(']') + 1 : text.find(':'));
  const std::string_view punctuation = is_ipv6 ? "[]:." : ".-_";
  if (host.empty() ||
      !std::ranges::all_of(host, [&](char c) { return absl::ascii_isalnum(c) || punctuation.contains(c); })) {
    throw_invalid(absl::StrCat("a host is missing, or is neither a name nor an address; ", form));
  }
  text.remove_prefix(host.size());
  int port = default_port;
  if (!text.empty() && !(text[0] == ':' && absl::SimpleAtoi(text.substr(1), &port) && port > 0 && port <= UINT16_MAX)) {
    throw_invalid(absl::StrCat("a port is not a number from 1 to 65535; ", form));
  }
  return {.host = host, .port = port};
}

}  // namespace millrace::jdbc
