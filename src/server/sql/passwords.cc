#include "server/sql/passwords.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "connectors/logins.h"
#include "core/format_value.h"
#include "core/text/sql_quoting.h"
#include "server/sql/script_text.h"
#include "sql/masking.h"
#include "sql/parser.h"
#include "sql/source_files.h"

namespace millrace::server {
namespace {

using Kind = sql::Token::Kind;
constexpr size_t kNone = std::string_view::npos;

// Options that are written together. The span of a key and its value is in key_span; value_span has the quotes.
struct Clause {
  std::string table;  // Empty unless it is that of a CREATE TABLE.
  RawOptions options;
  RawOptions strays;  // Strings that follow a key in any other way, as when the equals sign is mistyped.
};

struct Edit {
  size_t begin;
  size_t end;
  std::string text;
};

std::string blanked(const RawOption& option) { return without_passwords(known_connectors(), option.key, option.value); }

std::string apply_edits(std::string_view text, std::vector<Edit> edits) {
  std::ranges::sort(edits, {}, &Edit::begin);
  std::string edited;
  size_t at = 0;
  for (const Edit& edit : edits) {
    absl::StrAppend(&edited, text.substr(at, edit.begin - at), edit.text);
    at = edit.end;
  }
  return absl::StrCat(edited, text.substr(at));
}

std::string_view between(std::string_view text, size_t begin, size_t end) { return text.substr(begin, end - begin); }

RawOption make_option(std::string key, std::string value, uint32_t key_begin, Tokens value_tokens) {
  const uint32_t end = value_tokens.back().end;
  return {.key = std::move(key),
          .value = std::move(value),
          .key_span = {.begin = key_begin, .end = end},
          .value_span = {.begin = value_tokens.front().begin, .end = end}};
}

// Anything else on its line may be the rest of a value with a stray quote.
bool ends_value(Tokens tokens, size_t at, std::string_view text) {
  return at + 1 == tokens.size() || tokens[at + 1].is(",") || tokens[at + 1].is(")") ||
         between(text, tokens[at].end, tokens[at + 1].begin).contains('\n');
}

// Reads up to the closing parenthesis.
void read_options(Tokens tokens, size_t& at, std::string_view text, Clause& clause) {
  const sql::Token* key = nullptr;  // Since the last comma.
  for (; at < tokens.size() && !tokens[at].is(")"); ++at) {
    const sql::Token& token = tokens[at];
    if (token.kind != Kind::kString) {
      key = token.is(",") ? nullptr : key;
      continue;
    }
    const bool is_pair = at + 2 < tokens.size() && tokens[at + 1].is("=") && tokens[at + 2].kind == Kind::kString;
    if (sql::looks_like_key(token.text) && (is_pair || key == nullptr)) {
      key = &token;
      at += is_pair ? 2 : 0;
      if (is_pair && ends_value(tokens, at, text)) {
        clause.options.push_back(make_option(key->text, tokens[at].text, key->begin, tokens.subspan(at, 1)));
      }
    } else if (key != nullptr && ends_value(tokens, at, text) && tokens[at - 1].kind != Kind::kWord) {
      // After a word, the quotes are more likely inside out.
      clause.strays.push_back(make_option(key->text, token.text, key->begin, tokens.subspan(at, 1)));
    }
  }
}

// Either side of a SET may be without quotes.
std::optional<RawOption> read_setting(Tokens statement, std::string_view text) {
  const auto equals = std::ranges::find_if(statement, [](const sql::Token& token) { return token.is("="); });
  const Tokens key(statement.begin() + 1, equals);
  const Tokens value(std::min(equals + 1, statement.end()), statement.end());
  const auto spell = [&](Tokens part) {
    return part.size() == 1 && part[0].kind == Kind::kString
               ? part[0].text
               : std::string(between(text, part.front().begin, part.back().end));
  };
  if (key.empty() || value.empty() || (value.size() > 1 && spell(value).contains('\n'))) {
    return std::nullopt;
  }
  return make_option(spell(key), spell(value), key.front().begin, value);
}

// Only where no query can show a value: a password that is put back must not become part of an expression or a name.
std::vector<Clause> find_clauses(Tokens all, std::string_view text) {
  std::vector<Clause> clauses;
  std::map<std::string, Clause> settings;  // By the first part of the key.
  for (const Tokens tokens : statements_of(all)) {
    if (tokens[0].is("SET")) {
      if (std::optional<RawOption> setting = read_setting(tokens, text)) {
        settings[setting->key.substr(0, setting->key.find('.'))].options.push_back(*std::move(setting));
      }
      continue;
    }
    const std::string table = created_table(tokens, text);
    bool in_hint = false;
    for (size_t at = 1; at + 2 < tokens.size(); ++at) {
      in_hint = tokens[at].is("/*+") || (in_hint && !tokens[at].is("*/"));
      const bool opens = in_hint ? tokens[at].is("OPTIONS") : tokens[at].is("WITH") || tokens[at].is("SET");
      if (opens && tokens[at + 1].is("(") && !tokens[at - 1].is(".")) {
        read_options(tokens, at, text, clauses.emplace_back(Clause{.table = table}));
      }
    }
  }
  for (auto& [prefix, clause] : settings) {
    clauses.push_back(std::move(clause));
  }
  return clauses;
}

std::vector<Clause> find_clauses(std::string_view text) { return find_clauses(tokens_of(text), text); }

// The size of the quote, plain or curly, at one end of the text; 0 if there is none.
size_t quote_size(std::string_view text, bool at_end) {
  for (const std::string_view quote : {"'", "\"", "`", "‘", "’", "“", "”"}) {
    if (at_end ? text.ends_with(quote) : text.starts_with(quote)) {
      return quote.size();
    }
  }
  return 0;
}

// The key before an equals sign; empty for what is more likely a condition or prose.
std::string_view loose_key(std::string_view before) {
  before = absl::StripTrailingAsciiWhitespace(before);
  const size_t quote = quote_size(before, true);
  before.remove_suffix(quote);
  size_t begin = before.size();
  while (begin > 0 && (absl::ascii_isalnum(before[begin - 1]) || std::string_view("._-").contains(before[begin - 1]))) {
    --begin;
  }
  const std::string_view key = before.substr(begin);
  const std::string_view earlier = absl::StripTrailingAsciiWhitespace(before.substr(0, begin));
  const auto follows = [&](std::string_view word) { return absl::EndsWithIgnoreCase(earlier, word); };
  const bool is_condition = std::ranges::any_of(std::array{"WHERE", " AND", " OR", " ON", "WHEN", " NOT"}, follows);
  const bool is_password = absl::StrContainsIgnoreCase(key, "passw") || absl::EndsWithIgnoreCase(key, "pwd");
  return quote > 0 || (is_password && !is_condition) ? key : "";
}

// `text` starts after the opening quote, if there is one. Without a closing quote that makes sense, the value runs to
// the end of its line or comment.
size_t loose_value_size(std::string_view text, bool in_double_quotes) {
  size_t at = 0;
  for (; at < text.size() && text[at] != '\n' && text[at] != '\r' && !text.substr(at).starts_with("*/"); ++at) {
    const size_t quote = text[at] != '"' || in_double_quotes ? quote_size(text.substr(at), false) : 0;
    if (text.substr(at).starts_with("''")) {
      ++at;
    } else if (quote > 0) {
      const std::string_view next = text.substr(std::min(text.find_first_not_of(" \t", at + quote), text.size()));
      if (next.empty() || std::string_view(",);\r\n").contains(next[0]) || next.starts_with("--") ||
          next.starts_with("*/") || next.starts_with("，")) {
        break;
      }
    }
  }
  return at;
}

// Where the value after an equals sign starts: on the next line if that holds only a string, also in a comment.
size_t loose_value_begin(std::string_view text, size_t equals) {
  const size_t begin = std::min(text.find_first_not_of(" \t", equals + 1), text.size());
  if (begin == text.size() || (text[begin] != '\n' && text[begin] != '\r')) {
    return begin;
  }
  const size_t next = text.find_first_not_of(" \t\r\n-*", begin);
  if (next == kNone || text[next] != '\'') {
    return begin;
  }
  const std::string_view rest = text.substr(std::min(text.find('\'', next + 1), text.size() - 1) + 1);
  return absl::StripLeadingAsciiWhitespace(rest).starts_with('=') ? begin : next;
}

// For comments and broken statements, where tokens mean little: blanks whatever looks like an option with a password.
void blank_loosely(std::string_view text, size_t begin, size_t end, std::vector<Edit>& edits) {
  text = text.substr(0, end);
  for (size_t equals = text.find('=', begin); equals != kNone; equals = text.find('=', begin)) {
    const std::string_view key = loose_key(between(text, begin, equals));
    begin = loose_value_begin(text, equals);
    if (key.empty()) {
      continue;
    }
    const bool in_double_quotes = text.substr(begin).starts_with('"');
    begin += quote_size(text.substr(begin), false);
    const std::string_view value = text.substr(begin, loose_value_size(text.substr(begin), in_double_quotes));
    if (std::string shown = without_passwords(known_connectors(), key, value); shown != value) {
      edits.push_back({.begin = begin, .end = begin + value.size(), .text = std::move(shown)});
    }
    begin += value.size();
  }
}

void blank_values(const RawOptions& options, std::vector<Edit>& edits) {
  for (const RawOption& option : options) {
    if (const std::string shown = blanked(option); shown != option.value) {
      edits.push_back({.begin = option.value_span.begin, .end = option.value_span.end, .text = sql_string(shown)});
    }
  }
}

std::string without_stray_passwords(std::string_view text) {
  std::vector<Edit> edits;
  for (const Clause& clause : find_clauses(text)) {
    blank_values(clause.strays, edits);
  }
  return apply_edits(text, std::move(edits));
}

std::optional<std::vector<sql::Statement>> try_to_parse(std::string_view text) {
  try {
    SourceFiles files;
    return sql::parse_script(files.text(files.add("", std::string(text))), 0);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Equal for two clauses only if a password of one may be used in the other.
std::string describe_login(const Clause& clause) {
  std::string login;
  for (const RawOption& option : login_options(known_connectors(), clause.options)) {
    absl::StrAppend(&login, sql_string(option.key), sql_string(blanked(option)), ",");
  }
  return login;
}

// A URL whose password was typed anew may be read as another host's.
bool keeps_urls(const Clause& edited, const Clause& stored) {
  return std::ranges::all_of(edited.options, [&](const RawOption& option) {
    const std::string shown = blanked(option);
    const RawOption* old = find_option(stored.options, option.key);
    return shown == option.value || !shown.contains("//") || (old != nullptr && old->value == option.value);
  });
}

std::string describe_password(const Clause& clause, const RawOption& option) {
  return absl::StrCat(quote(option.key), clause.table.empty() ? "" : " of table ", clause.table);
}

// The passwords of earlier texts.
class Vault {
 public:
  explicit Vault(std::span<const std::string> texts) {
    for (const std::string& text : texts) {
      for (Clause& clause : find_clauses(text)) {
        add(clauses_.emplace_back(std::move(clause)));
      }
    }
  }

  void restore(const Clause& clause, std::vector<Edit>& edits, std::vector<std::string>& warnings) const {
    const auto same = by_login_.find(describe_login(clause));
    for (const RawOption& option : clause.options) {
      if (blanked(option) != option.value) {
        continue;
      }
      if (const RawOption* stored = same == by_login_.end() ? nullptr : find(same->second, clause, option)) {
        edits.push_back(
            {.begin = option.value_span.begin, .end = option.value_span.end, .text = sql_string(stored->value)});
      } else if (known_.contains(describe_password(clause, option)) && is_blank_password(option.key, option.value)) {
        warnings.push_back(describe_dropped(describe_password(clause, option)));
      }
    }
  }

 private:
  // Those that have one password, in the order of the texts.
  struct Holders {
    std::vector<const Clause*> all;
    std::map<std::string, std::vector<const Clause*>> by_table;
  };
  // By the key, and the value as it is shown.
  using Passwords = std::map<std::pair<std::string, std::string>, Holders>;

  void add(const Clause& clause) {
    Passwords& passwords = by_login_[describe_login(clause)];
    for (const RawOption& option : clause.options) {
      if (std::string shown = blanked(option); shown != option.value) {
        known_.insert(describe_password(clause, option));
        if (find_option(clause.options, option.key) == &option) {  // Of a repeated key, the last counts.
          Holders& holders = passwords[{option.key, std::move(shown)}];
          holders.all.push_back(&clause);
          holders.by_table[clause.table].push_back(&clause);
        }
      }
    }
  }

  // That of the table of the same name, if there is one.
  static const RawOption* find(const Passwords& passwords, const Clause& clause, const RawOption& option) {
    const auto holders = passwords.find({option.key, option.value});
    if (holders == passwords.end()) {
      return nullptr;
    }
    const auto first_of = [&](const std::vector<const Clause*>& stored) {
      const auto found = std::ranges::find_if(stored, [&](const Clause* each) { return keeps_urls(clause, *each); });
      return found == stored.end() ? nullptr : find_option((*found)->options, option.key);
    };
    const auto named = holders->second.by_table.find(clause.table);
    const RawOption* own = named == holders->second.by_table.end() ? nullptr : first_of(named->second);
    return own != nullptr ? own : first_of(holders->second.all);
  }

  std::deque<Clause> clauses_;
  std::map<std::string, Passwords> by_login_;
  std::set<std::string> known_;
};

}  // namespace

std::string hide_passwords(std::string_view sql) {
  const std::vector<sql::Token> tokens = tokens_of(sql);
  std::vector<Edit> edits;
  std::vector<SourceSpan> understood;
  for (const Clause& clause : find_clauses(tokens, sql)) {
    for (const RawOption& option : clause.options) {
      understood.push_back(option.key_span);
    }
    blank_values(clause.options, edits);
  }
  const bool parses = try_to_parse(sql).has_value();
  if (parses) {
    for (const sql::Token& token : tokens) {
      understood.push_back({.begin = token.begin, .end = token.end});
    }
  }
  std::ranges::sort(understood, {}, &SourceSpan::begin);
  size_t at = 0;
  for (const SourceSpan& span : understood) {
    if (span.begin > at) {
      blank_loosely(sql, at, span.begin, edits);
    }
    at = std::max<size_t>(at, span.end);
  }
  blank_loosely(sql, at, sql.size(), edits);
  const std::string shown = apply_edits(sql, std::move(edits));
  return parses ? shown : without_stray_passwords(shown);
}

RestoredSql restore_passwords(std::string_view edited, std::span<const std::string> stored) {
  std::string text(edited);
  // This also keeps those in comments and broken statements.
  if (!stored.empty() && edited == hide_passwords(stored.front())) {
    text = stored.front();
  }
  const Vault vault(stored);
  std::vector<Edit> edits;
  RestoredSql restored;
  for (const Clause& clause : find_clauses(text)) {
    vault.restore(clause, edits, restored.warnings);
  }
  restored.sql = apply_edits(text, std::move(edits));
  // However the text is broken, what is put back must be hidden again.
  if (restored.sql != text && hide_passwords(restored.sql) != hide_passwords(text)) {
    return {.sql = std::move(text), .warnings = {"the saved passwords are not kept, since the quotes do not pair"}};
  }
  return restored;
}

bool is_blank_password(std::string_view key, std::string_view value) {
  if (value.empty()) {
    return without_passwords(known_connectors(), key, "x").empty();
  }
  const auto has = [&](std::string_view text) { return absl::StrContainsIgnoreCase(value, text); };
  return has("password=\"\"") || has("password=&") || absl::EndsWithIgnoreCase(value, "password=") ||
         (has("//") && has(":@"));
}

std::string describe_dropped(std::string_view password) {
  return absl::StrCat("the saved ", password,
                      " is not kept, since its host, user or way to log in has changed; type it again");
}

std::vector<std::string> blank_passwords(std::string_view sql) {
  std::vector<std::string> blanks;
  for (const Clause& clause : find_clauses(sql)) {
    for (const RawOption& option : clause.options) {
      if (is_blank_password(option.key, option.value)) {
        blanks.push_back(describe_password(clause, option));
      }
    }
  }
  return blanks;
}

void check_saved_table(std::string_view name, std::string_view sql) {
  SourceFiles files;
  std::vector<sql::Statement> statements;
  try {
    statements = sql::parse_script(files.text(files.add(std::string(name), std::string(sql))), 0);
  } catch (const Error& error) {
    const std::string shown = files.render(error);
    constexpr size_t kLabel = std::string_view("error: ").size();
    throw_invalid(shown.substr(kLabel, shown.find('\n') - kLabel));
  }
  const auto* table = statements.size() == 1 ? std::get_if<sql::CreateTable>(&statements[0].body) : nullptr;
  if (table == nullptr || table->target.path.parts.size() != 1 || table->target.path.parts[0].text != name) {
    throw_invalid(absl::StrCat("a saved table is one statement, which starts with CREATE TABLE ", quote_name(name)));
  }
  if (table->query) {
    throw_invalid("a saved table cannot be made AS a query: every job that uses it would run that query too");
  }
}

}  // namespace millrace::server
