#include "cli/shell/completion.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "connectors/watermark_options.h"
#include "core/text/sql_quoting.h"
#include "planner/catalog/listing.h"
#include "planner/planner.h"
#include "sql/grammar/token_cursor.h"
#include "sql/lexer.h"

namespace millrace {
namespace {

using sql::Token;
using Words = std::set<std::string>;

constexpr std::string_view kKeywords =
    "ALL ALTER AND ARRAY AS BEGIN BETWEEN BIGINT BOOLEAN BYTES CASE CAST CATALOG CATALOGS COLUMNS COMMENT CREATE "
    "CURRENT DATABASE DATABASES DATE DECIMAL DESCRIBE DISTINCT DOUBLE DROP ELSE END ENFORCED EXECUTE EXISTS EXIT "
    "EXPLAIN FALSE FLOAT FROM FUNCTION FUNCTIONS GROUP HAVING HELP INSERT INT INTERVAL INTO JOIN KEY LEFT LIKE LIMIT "
    "MAP METADATA NOT NULL OFFSET OPTIONS ORDER PARTITIONED PRIMARY QUIT RENAME REPLACE RESET ROW SELECT SET SHOW "
    "SMALLINT STATEMENT STRING SYSTEM_TIME TABLE TABLES TEMPORARY THEN TIME TIMESTAMP TIMESTAMP_LTZ TINYINT TRUE "
    "TRY_CAST UNION USE VALUES VARCHAR VIEW VIEWS VIRTUAL WATERMARK WHEN WHERE WITH";

bool is_word_byte(unsigned char byte) {
  return absl::ascii_isalnum(byte) || byte == '_' || byte == '$' || byte >= 0x80;
}

std::string as_name(const std::string& name) {
  const bool plain = std::ranges::all_of(name, is_word_byte) && sql::TokenCursor(name, 0).at_name();
  return plain ? name : sql_name(name);
}

class Completer {
 public:
  Completer(std::string_view before, std::string_view after, const BindContext& context)
      : before_(before), whole_(absl::StrCat(before, after)), tokens_(sql::tokenize(before)), context_(context) {}

  Completion run() && {
    const std::string_view rest = before_.substr(tokens_.back().begin);
    tokens_.pop_back();
    if (rest.starts_with('\'')) {
      typed_ = rest.substr(1);
      offer_in_string();
    } else if (rest.starts_with('`')) {
      typed_ = rest;
      offer_names();
    } else if (rest.empty()) {
      if (previous(1).kind == Token::Kind::kWord && previous(1).end == before_.size()) {
        typed_ = before_.substr(previous(1).begin);
        tokens_.pop_back();
      }
      offer_names();
    }
    return {.typed_bytes = typed_.size(), .words = {words_.begin(), words_.end()}};
  }

 private:
  const Token& previous(size_t back) const {
    static const Token kNone;
    return back <= tokens_.size() ? tokens_[tokens_.size() - back] : kNone;
  }

  static std::string name_of(const Token& token, std::string_view text) {
    return token.kind == Token::Kind::kWord ? std::string(text.substr(token.begin, token.end - token.begin))
                                            : token.text;
  }

  void offer(std::string word) {
    if (absl::StartsWithIgnoreCase(word, typed_)) {
      words_.insert(std::move(word));
    }
  }

  void offer_name(const std::string& name) {
    const std::string spelled = as_name(name);
    if (absl::StartsWithIgnoreCase(name, typed_.substr(typed_.starts_with('`') ? 1 : 0))) {
      words_.insert(spelled);
    }
  }

  // Keywords and functions follow the case in which they were begun.
  void offer_keyword(std::string_view word) {
    offer(!typed_.empty() && absl::ascii_islower(typed_[0]) ? absl::AsciiStrToLower(word) : std::string(word));
  }

  std::vector<std::string> listed(const sql::Show& show) const {
    std::vector<std::string> names;
    try {
      LogicalPlan scratch;
      const BindContext context{context_.connectors, context_.functions, context_.catalog, context_.settings, scratch};
      QueryBinder queries(context);
      for (const Listing::Row& row : list(show, queries, context).rows) {
        names.push_back(row[0].value_or(""));
      }
    } catch (const Error&) {
      return {};  // Half-typed text often names nothing.
    }
    return names;
  }

  void offer_listed(sql::Show::Kind kind, sql::Names path = {}) {
    for (const std::string& name : listed({.kind = kind, .path = {.parts = std::move(path)}})) {
      offer_name(name);
    }
  }

  // Of every table that the statement names, also after the cursor.
  void offer_columns() {
    const std::vector<Token> tokens = sql::tokenize(whole_);
    for (size_t i = 0; i + 1 < tokens.size(); ++i) {
      if (is_any(tokens[i], {"FROM", "JOIN", "INTO", "TABLE", "LIKE"})) {
        sql::Names path = {{name_of(tokens[i + 1], whole_)}};
        for (size_t dot = i + 2; dot + 1 < tokens.size() && tokens[dot].is("."); dot += 2) {
          path.push_back({name_of(tokens[dot + 1], whole_)});
        }
        offer_listed(sql::Show::Kind::kColumns, std::move(path));
      }
    }
  }

  void offer_names() {
    using Kind = sql::Show::Kind;
    if (previous(1).is(".")) {
      offer_listed(Kind::kTables, {{name_of(previous(2), before_)}});
      offer_columns();
    } else if (previous(1).is("CATALOG")) {
      offer_listed(Kind::kCatalogs);
    } else if (is_any(previous(1), {"USE", "DATABASE"})) {
      offer_listed(Kind::kDatabases);
    } else if (is_any(previous(1), {"FROM", "JOIN", "INTO", "TABLE", "VIEW", "DESCRIBE", "DESC"})) {
      offer_listed(Kind::kTables);
    } else {
      offer_columns();
      if (typed_.empty() && !words_.empty()) {
        return;
      }
      for (const std::string_view keyword : absl::StrSplit(kKeywords, ' ')) {
        offer_keyword(keyword);
      }
      for (const std::string& function : tokens_.empty() ? std::vector<std::string>() : listed({Kind::kFunctions})) {
        offer_keyword(function);
      }
    }
    if (words_.empty() && !previous(1).is(".")) {
      offer_listed(Kind::kDatabases);
    }
  }

  // The value that the statement gives this option before the cursor.
  std::string_view value_of(std::string_view key) const {
    for (size_t i = 0; i + 2 < tokens_.size(); ++i) {
      if (tokens_[i].kind == Token::Kind::kString && tokens_[i].text == key && tokens_[i + 1].is("=")) {
        return tokens_[i + 2].text;
      }
    }
    return "";
  }

  std::vector<std::pair<std::string, Option>> known_options() const {
    std::vector<std::pair<std::string, Option>> options;
    const auto add = [&](OptionTable table, std::string_view prefix) {
      for (const Option& option : table) {
        options.emplace_back(absl::StrCat(prefix, option.key), option);
      }
    };
    if (!tokens_.empty() && is_any(tokens_[0], {"SET", "RESET"})) {
      add(job_setting_table(), "");
      return options;
    }
    options.emplace_back("connector", Option());
    for (const Connector& connector : context_.connectors.connectors()) {
      if (value_of("connector").empty() || connector.name == value_of("connector")) {
        add(connector.options, "");
        add(connector.make_lookup != nullptr ? lookup_option_table() : OptionTable(), "");
        add(connector.make_source != nullptr ? watermark_option_table() : OptionTable(), "");
      }
    }
    for (const Format* format : context_.connectors.formats()) {
      for (const std::string_view side : {"", "key.", "value."}) {
        if (format->name == value_of(absl::StrCat(side, "format"))) {
          add(format->options, absl::StrCat(side, format->name, "."));
        }
      }
    }
    return options;
  }

  void offer_values(const std::string& key) {
    for (const Connector& connector : context_.connectors.connectors()) {
      if (key == "connector") {
        offer(absl::StrCat(connector.name, "'"));
      }
    }
    for (const Format* format : context_.connectors.formats()) {
      if (key == "format" || key == "key.format" || key == "value.format") {
        offer(absl::StrCat(format->name, "'"));
      }
    }
    for (const auto& [name, option] : known_options()) {
      const std::string_view choices = option.type == OptionType::kBoolean ? "true|false" : option.choices;
      for (const std::string_view choice : absl::StrSplit(name == key ? choices : "", '|', absl::SkipEmpty())) {
        offer(absl::StrCat(choice, "'"));
      }
    }
  }

  void offer_in_string() {
    if (previous(1).is("=") && previous(2).kind == Token::Kind::kString) {
      offer_values(previous(2).text);
    } else if (std::ranges::any_of(
                   tokens_, [](const Token& token) { return is_any(token, {"WITH", "SET", "RESET", "OPTIONS"}); })) {
      for (const auto& [key, option] : known_options()) {
        offer(key.contains('*') ? key.substr(0, key.find('*')) : key + "'");
      }
    }
  }

  std::string_view before_;
  std::string whole_;
  std::vector<Token> tokens_;  // Before what is being typed.
  const BindContext& context_;
  std::string_view typed_;
  Words words_;
};

}  // namespace

Completion complete(std::string_view before, std::string_view after, const BindContext& context) {
  size_t start = 0;
  for (const Token& token : sql::tokenize(before)) {
    start = token.is(";") ? token.end : start;
  }
  return Completer(before.substr(start), after, context).run();
}

}  // namespace millrace
