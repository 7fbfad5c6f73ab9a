#include "connectors/logins.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "connectors/descriptor_style.h"
#include "connectors/kafka/security/jaas.h"
#include "core/format_value.h"
#include "core/parse_value.h"
#include "core/sandbox.h"
#include "core/text/suggest.h"

namespace millrace {
namespace {

constexpr size_t kNone = std::string_view::npos;

// A misspelled or unknown option still holds its password.
bool sounds_secret(std::string_view key) {
  constexpr std::string_view kWords[] = {"pass",      "pasw",       "pwd",          "secret",
                                         "token",     "credential", "http_headers", "access-key",
                                         "accesskey", "user-info",  "api-key",      "apikey"};
  const std::string lower = absl::AsciiStrToLower(trim(key));
  const std::string_view last = std::string_view(lower).substr(lower.rfind('.') + 1);
  return std::ranges::any_of(kWords, [&](std::string_view word) { return last.contains(word); }) ||
         lower.ends_with("user.info") || lower.ends_with("secret.key") || lower.ends_with("access.key") ||
         lower.ends_with("key.pem");
}

bool is_declared_secret(const ConnectorRegistry& registry, std::string_view key) {
  absl::ConsumePrefix(&key, "connector.");
  return std::ranges::any_of(registry.connectors(), [&](const Connector& connector) {
    const auto option = std::ranges::find(connector.options, key, &Option::key);
    return option != connector.options.end() && option->type == OptionType::kSecret;
  });
}

bool is_placeholder(std::string_view value) {
  return (value.starts_with("${env:") || value.starts_with("${file:")) && value.find('}') == value.size() - 1;
}

// Where a value of a JAAS line ends that starts at `begin`.
size_t end_of_jaas_value(std::string_view text, size_t begin) {
  if (begin == text.size() || (text[begin] != '"' && text[begin] != '\'')) {
    return std::min(text.find_first_of(" \t\r\n;", begin), text.size());
  }
  size_t at = begin + 1;
  for (; at < text.size() && text[at] != text[begin]; ++at) {
    at += text[at] == '\\' ? 1 : 0;
  }
  return std::min(at + 1, text.size());
}

// Blanks each NAME=VALUE whose name sounds secret.
std::string without_secret_pairs(std::string_view text, bool jaas) {
  std::string shown;
  for (size_t equals = text.find('='); equals != kNone; equals = text.find('=')) {
    const std::string_view before = absl::StripTrailingAsciiWhitespace(text.substr(0, equals));
    const std::string_view name = before.substr(before.find_last_of(" \t\n?&;,/") + 1);
    size_t begin = equals + 1;
    begin = jaas ? std::min(text.find_first_not_of(" \t\r\n", begin), text.size()) : begin;
    const bool secret = sounds_secret(name) && name != "tokenauth";
    // In a URL, any other value may be a list of more pairs.
    const size_t url_end = secret ? std::min(text.find('&', begin), text.size()) : begin;
    const size_t end = jaas ? end_of_jaas_value(text, begin) : url_end;
    const std::string_view value = text.substr(begin, end - begin);
    const std::string_view blank = jaas ? "\"\"" : "";
    absl::StrAppend(&shown, text.substr(0, begin), secret && !is_placeholder(value) ? blank : value);
    text.remove_prefix(end);
  }
  return absl::StrCat(shown, text);
}

std::string without_jaas_passwords(std::string_view text) {
  const std::string shown = without_secret_pairs(text, true);
  const auto login = kafka::parse_jaas(shown);
  const auto is_left = [](const auto& entry) {
    return sounds_secret(entry.first) && entry.first != "tokenauth" && !entry.second.empty();
  };
  return login && std::ranges::none_of(login->options, is_left) ? shown : "";
}

// As in //user:password@host.
std::string without_user_password(std::string url) {
  const size_t slashes = url.find("//");
  const size_t colon = slashes == kNone ? kNone : url.find(':', slashes);
  if (colon == kNone) {
    return url;
  }
  size_t at = url.rfind('@', url.find('?'));
  const size_t port_end = url.find_first_not_of("0123456789", colon + 1);
  const bool has_port = port_end == kNone || (port_end > colon + 1 && std::string_view("/?,").contains(url[port_end]));
  if (at == kNone && !has_port && url[slashes + 2] != '[' && colon < url.find('?')) {
    at = url.rfind('@');  // The password holds a question mark.
  }
  if (at != kNone && at > colon && !is_placeholder(std::string_view(url).substr(colon + 1, at - colon - 1))) {
    url.erase(colon + 1, at - colon - 1);
  }
  return url;
}

// The declarations that a table's keys may mean.
class Declarations {
 public:
  Declarations(const ConnectorRegistry& registry, const RawOptions& table) : registry_(registry) {
    const RawOption* type = find_option(table, "connector.type");
    const RawOption* named = type != nullptr ? type : find_option(table, "connector");
    const std::string_view name = named != nullptr ? trim(named->value) : "";
    for (const DescriptorStyle& style : descriptor_styles()) {
      if (type != nullptr && style.type == name) {
        aliases_.append_range(style.aliases);
      }
    }
    for (const Connector& connector : registry.connectors()) {
      if (connector.name == name) {
        aliases_.append_range(connector.aliases);
        tables_.append_range(registry.option_tables(connector));
      }
    }
  }

  bool is_data(const std::string& written) const {
    const std::string key = declared_key(aliases_, written);
    std::vector<const Option*> found;
    for (const OptionTable table : tables_) {
      found.push_back(find_declaration(table, key));
    }
    for (const Format* format : registry_.formats()) {
      std::string_view rest = absl::StripPrefix(absl::StripPrefix(key, "key."), "value.");
      if (absl::ConsumePrefix(&rest, format->name) && absl::ConsumePrefix(&rest, ".")) {
        found.push_back(find_declaration(format->options, rest));
      }
    }
    std::erase(found, nullptr);
    return !found.empty() &&
           std::ranges::all_of(found, [](const Option* option) { return option->use == OptionUse::kData; });
  }

 private:
  const ConnectorRegistry& registry_;
  std::vector<OptionAlias> aliases_;
  std::vector<OptionTable> tables_;
};

bool holds_password(const ConnectorRegistry& registry, const RawOption& option) {
  return without_passwords(registry, option.key, option.value) != option.value;
}

// Whether both stem from one place in a script.
bool is_same_entry(const RawOption* a, const RawOption& b) {
  return a != nullptr && a->value_span.file == b.value_span.file && a->value_span.begin == b.value_span.begin;
}

// The key of an option of `these` that `those` lacks or has with another value; empty if there is none.
std::string find_difference(const RawOptions& these, const RawOptions& those) {
  for (const RawOption& option : these) {
    const auto other = std::ranges::lower_bound(those, option.key, {}, &RawOption::key);
    if (other == those.end() || other->key != option.key || other->value != option.value) {
      return option.key;
    }
  }
  return "";
}

}  // namespace

std::string without_passwords(const ConnectorRegistry& registry, std::string_view key, std::string_view value) {
  if (is_placeholder(value)) {
    return std::string(value);
  }
  if (absl::StrContainsIgnoreCase(key, "jaas")) {
    return without_jaas_passwords(value);
  }
  if (sounds_secret(key) || is_declared_secret(registry, trim(key))) {
    return "";
  }
  return without_user_password(without_secret_pairs(value, false));
}

RawOptions login_options(const ConnectorRegistry& registry, const RawOptions& table) {
  const Declarations declarations(registry, table);
  std::map<std::string_view, const RawOption*> by_key;
  for (const RawOption& option : table) {
    if (!declarations.is_data(option.key)) {
      by_key[option.key] = &option;
    }
  }
  RawOptions login;
  for (const auto& [key, option] : by_key) {
    login.push_back(*option);
  }
  return login;
}

RawOptions with_saved_connection(const ConnectorRegistry& registry, RawOptions table) {
  const RawOption* found = find_option(table, "connection");
  if (registry.sandbox() == nullptr || found == nullptr) {
    return table;
  }
  const RawOption named = *found;
  const auto& connections = registry.sandbox()->connections;
  const auto connection = connections.find(named.value);
  if (connection == connections.end()) {
    std::vector<std::string> names;
    names.reserve(connections.size());
    for (const auto& [name, saved] : connections) {
      names.push_back(name);
    }
    throw_invalid(absl::StrCat("there is no saved connection ", quote(named.value), did_you_mean(named.value, names)),
                  named.value_span);
  }
  std::erase_if(table, [&](const RawOption& option) { return option.key == named.key; });
  const auto add = [&](const std::string& key, const std::string& value) {
    table.push_back({.key = key, .value = value, .key_span = named.key_span, .value_span = named.value_span});
  };
  if (find_option(table, "connector") == nullptr) {
    add("connector", connection->second.connector);
  }
  for (const RawOption& own : login_options(registry, table)) {
    if (own.key != "connector") {
      throw_invalid(absl::StrCat("the option ", quote(own.key), " is unknown, or is for the saved connection ",
                                 quote(named.value), " to set; mend or remove it"),
                    own.key_span);
    }
  }
  for (const RawOption& option : connection->second.options) {
    add(option.key, option.value);
  }
  return table;
}

void require_same_login(const ConnectorRegistry& registry, const RawOptions& before, const RawOptions& after,
                        SourceSpan span) {
  if (registry.sandbox() == nullptr) {
    return;
  }
  const RawOptions old_login = login_options(registry, before);
  const RawOptions new_login = login_options(registry, after);
  const auto is_inherited = [&](const RawOption& option) {
    const auto old = std::ranges::lower_bound(old_login, option.key, {}, &RawOption::key);
    return old != old_login.end() && old->key == option.key && is_same_entry(&*old, option);
  };
  bool keeps_password = false;
  bool adds_password = false;
  for (const RawOption& option : new_login) {
    (is_inherited(option) ? keeps_password : adds_password) |= holds_password(registry, option);
  }
  std::string key;
  if (keeps_password) {
    key = find_difference(new_login, old_login);
    key = key.empty() ? find_difference(old_login, new_login) : key;
  }
  if (const auto inherited = std::ranges::find_if(new_login, is_inherited);
      adds_password && inherited != new_login.end()) {
    key = inherited->key;
  }
  if (!key.empty()) {
    throw_invalid(absl::StrCat("on the server, a password and the option ", quote(key),
                               " must be written together, so that no password goes to another host or user; "
                               "declare a table with all of its login"),
                  span);
  }
}

}  // namespace millrace
