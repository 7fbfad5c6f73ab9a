#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "connectors/logins.h"
#include "core/format_value.h"
#include "core/parse_value.h"
#include "core/text/suggest.h"
#include "functions/function.h"
#include "nlohmann/json.hpp"
#include "planner/planner.h"
#include "server/sql/completion.h"
#include "server/sql/connections.h"
#include "server/sql/passwords.h"
#include "server/sql/script_text.h"
#include "sql/parser.h"
#include "sql/reserved_words.h"

// What the console learns from the tables of options and functions: completion, and the forms of saved connections.
namespace millrace::server {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kOtherKeywords =
    "ALTER ASC CAST COMMENT DESC DROP ENFORCED EXECUTE EXISTS IF KEY METADATA OF OPTIONS PARTITIONED RESET STATEMENT "
    "SYSTEM_TIME TEMPORARY VIEW VIRTUAL WATERMARK";
constexpr std::string_view kTypes =
    "ARRAY BIGINT BINARY BOOLEAN BYTES CHAR DATE DECIMAL DOUBLE FLOAT INT MAP MULTISET ROW SMALLINT STRING TIME "
    "TIMESTAMP TIMESTAMP_LTZ TINYINT VARBINARY VARCHAR";

constexpr Option kConnection{
    .key = "connection", .use = OptionUse::kLogin, .doc = "A saved connection, which gives the address and the login."};

struct ConnectionKind {
  std::string_view name;
  std::string_view title;    // Its connector's.
  std::string_view example;  // Of its required field.
};
constexpr ConnectionKind kKinds[] = {
    {.name = "kafka", .title = "Kafka", .example = "broker1:9092,broker2:9092"},
    {.name = "clickhouse", .title = "ClickHouse", .example = "jdbc:clickhouse://host:8123/default"},
    {.name = "postgres", .title = "PostgreSQL and GaussDB", .example = "jdbc:postgresql://host:5432/database"},
};

const ConnectionKind& find_kind(std::string_view name) {
  const auto* kind = std::ranges::find(kKinds, name, &ConnectionKind::name);
  if (kind == std::end(kKinds)) {
    throw_invalid(absl::StrCat("the kind of a connection is kafka, clickhouse or postgres, not ", quote(name)));
  }
  return *kind;
}

const Connector& connector_of(const ConnectionKind& kind) {
  return *std::ranges::find(known_connectors().connectors(), kind.title, &Connector::title);
}

std::vector<Option> fields_of(const ConnectionKind& kind) {
  std::vector<Option> fields;
  for (const OptionTable table : known_connectors().option_tables(connector_of(kind))) {
    std::ranges::copy_if(table, std::back_inserter(fields), [](const Option& option) {
      return option.use == OptionUse::kLogin || option.use == OptionUse::kFile;
    });
  }
  return fields;
}

Json describe(const Option& option, std::string_view prefix = "") {
  Json info = {{"key", absl::StrCat(prefix, option.key)},
               {"doc", option.doc},
               {"required", option.required},
               {"secret", option.type == OptionType::kSecret}};
  if (!option.fallback.empty()) {
    info["default"] = option.fallback;
  }
  if (const std::string_view choices = option.type == OptionType::kBoolean ? "true|false" : option.choices;
      !choices.empty()) {
    info["choices"] = std::vector<std::string>(absl::StrSplit(choices, '|'));
  }
  return info;
}

// Leaves out those that the sandbox refuses, and those that `list` has.
void add_options(OptionTable table, std::string_view prefix, Json& list) {
  for (const Option& option : table) {
    const Json info = describe(option, prefix);
    if (option.use != OptionUse::kUndeclared &&
        std::ranges::none_of(list, [&](const Json& listed) { return listed["key"] == info["key"]; })) {
      list.push_back(info);
    }
  }
}

Json describe_connectors() {
  std::map<std::string_view, Json> options;
  for (const Connector& connector : known_connectors().connectors()) {
    if (!connector.sandboxed) {
      continue;
    }
    Json& list = options.try_emplace(connector.name, Json::array()).first->second;
    for (const OptionTable table : known_connectors().option_tables(connector)) {
      add_options(table, "", list);
      if (std::ranges::contains(table, OptionUse::kLogin, &Option::use)) {
        add_options({&kConnection, 1}, "", list);
      }
    }
  }
  Json connectors = Json::array();
  for (const auto& [name, list] : options) {
    connectors.push_back({{"name", name}, {"options", list}});
  }
  return connectors;
}

Json describe_functions() {
  Json functions = Json::array();
  const FunctionRegistry registry = builtin_functions();
  for (const FunctionDefinition* function : registry.definitions()) {
    for (const std::string_view name : absl::StrSplit(function->names, ',')) {
      if (!function->doc.empty() && absl::ascii_isalpha(trim(name)[0]) && !trim(name).contains(' ')) {
        functions.push_back({{"name", trim(name)}, {"signature", function->syntax}, {"doc", function->doc}});
      }
    }
  }
  return functions;
}

// Up to the parenthesis that closes a table's columns, so that a mistake among its options does not count.
std::string_view without_options(Tokens statement, std::string_view text) {
  int depth = 0;
  const auto last = std::ranges::find_if(statement, [&](const sql::Token& token) {
    depth += token.is("(") ? 1 : 0;
    return token.is(")") && --depth == 0;
  });
  const size_t begin = statement.front().begin;
  return text.substr(begin, (last == statement.end() ? statement.back() : *last).end - begin);
}

Json declared_columns(Tokens statement, std::string_view text) {
  Json columns = Json::array();
  try {
    const std::vector<sql::Statement> parsed = sql::parse_script(without_options(statement, text), 0);
    if (const auto* table = std::get_if<sql::CreateTable>(&parsed.front().body)) {
      for (const sql::ColumnDefinition& column : table->elements.columns) {
        const bool computed = column.kind == sql::ColumnDefinition::Kind::kComputed;
        columns.push_back({{"name", column.name.text}, {"type", computed ? "" : column.type.to_string()}});
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the table's name is still of use.
  }
  return columns;
}

void check_field(const Option& field, std::string_view value, const ConnectionKind& kind) {
  const auto reject = [&](std::string_view problem) { throw_invalid(absl::StrCat("'", field.key, "' ", problem)); };
  const auto starts_value = [&](std::string_view prefix) { return absl::StartsWithIgnoreCase(value, prefix); };
  const std::vector<std::string_view> choices = absl::StrSplit(field.choices, '|', absl::SkipEmpty());
  if (value.empty()) {
    if (field.required) {
      reject(absl::StrCat("is missing; write it as ", kind.example));
    }
  } else if (field.type == OptionType::kUrl && std::ranges::none_of(connector_of(kind).url_prefixes, starts_value)) {
    reject(absl::StrCat("is not a URL of ", kind.title, "; write it as ", kind.example));
  } else if (!choices.empty() &&
             std::ranges::none_of(choices, [&](auto choice) { return absl::EqualsIgnoreCase(choice, value); })) {
    reject(absl::StrCat("must be one of ", absl::StrReplaceAll(field.choices, {{"|", ", "}})));
  }
}

}  // namespace

const Json& completion_catalog() {
  static const Json kCatalog = [] {
    std::set<std::string_view> keywords = absl::StrSplit(kOtherKeywords, ' ');
    keywords.insert(sql::reserved_words().begin(), sql::reserved_words().end());
    Json formats = Json::array();
    for (const Format* format : known_connectors().formats()) {
      formats.push_back({{"name", format->name}, {"options", Json::array()}});
      add_options(format->options, absl::StrCat(format->name, "."), formats.back()["options"]);
    }
    Json settings = Json::array();
    add_options(job_setting_table(), "", settings);
    return Json{{"keywords", keywords},
                {"types", std::vector<std::string>(absl::StrSplit(kTypes, ' '))},
                {"functions", describe_functions()},
                {"connectors", describe_connectors()},
                {"formats", formats},
                {"settings", settings}};
  }();
  return kCatalog;
}

Json declared_tables(std::string_view sql) {
  Json tables = Json::array();
  const std::vector<sql::Token> tokens = tokens_of(sql);
  for (const Tokens statement : statements_of(tokens)) {
    if (const std::string name = created_table(statement, sql); !name.empty()) {
      tables.push_back({{"name", name}, {"columns", declared_columns(statement, sql)}});
    }
  }
  return tables;
}

const Json& connection_kinds() {
  static const Json kAll = [] {
    Json all = Json::array();
    for (const ConnectionKind& kind : kKinds) {
      Json fields = Json::array();
      for (const Option& field : fields_of(kind)) {
        fields.push_back(describe(field));
        if (field.required) {
          fields.back()["example"] = kind.example;
        }
      }
      all.push_back({{"kind", kind.name}, {"title", kind.title}, {"options", fields}});
    }
    return all;
  }();
  return kAll;
}

std::string_view connector_name(std::string_view kind) { return connector_of(find_kind(kind)).name; }

void check_connection(std::string_view kind, const ConnectionOptions& options) {
  const ConnectionKind& known = find_kind(kind);
  std::vector<std::string> keys;
  for (const Option& field : fields_of(known)) {
    const auto given = options.find(keys.emplace_back(field.key));
    check_field(field, given == options.end() ? "" : trim(given->second), known);
  }
  for (const auto& [key, value] : options) {
    if (!std::ranges::contains(keys, key)) {
      throw_invalid(
          absl::StrCat("a connection to ", known.title, " has no option ", quote(key), did_you_mean(key, keys)));
    }
  }
}

ConnectionOptions hide_passwords(const ConnectionOptions& options) {
  ConnectionOptions shown;
  for (const auto& [key, value] : options) {
    shown[key] = without_passwords(known_connectors(), key, value);
  }
  return shown;
}

ConnectionOptions restore_passwords(const ConnectionOptions& edited, const ConnectionOptions& stored) {
  const auto filled = [](ConnectionOptions options) {
    std::erase_if(options, [](const auto& option) { return option.second.empty(); });
    return options;
  };
  ConnectionOptions shown = hide_passwords(stored);
  if (filled(hide_passwords(edited)) != filled(shown)) {
    return edited;
  }
  ConnectionOptions restored = edited;
  for (auto& [key, value] : restored) {
    const auto old = stored.find(key);
    if (old != stored.end() && value == shown[key]) {
      value = old->second;
    } else if (old != stored.end() && value != old->second && shown[key].contains("//")) {
      return edited;  // A URL whose password was typed anew may be read as another host's.
    }
  }
  return restored;
}

std::vector<std::string> dropped_passwords(const ConnectionOptions& restored, const ConnectionOptions& stored) {
  std::vector<std::string> warnings;
  for (const auto& [key, shown] : hide_passwords(stored)) {
    const auto now = restored.find(key);
    if (shown != stored.at(key) && now != restored.end() && is_blank_password(key, now->second)) {
      warnings.push_back(describe_dropped(quote(key)));
    }
  }
  return warnings;
}

}  // namespace millrace::server
