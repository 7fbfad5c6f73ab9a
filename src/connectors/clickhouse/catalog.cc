#include "connectors/clickhouse/catalog.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

#include "core/calendar.h"
#include "core/format_value.h"
#include "core/text/suggest.h"

// A query here is valid from ClickHouse 18 on, unless an answer has shown that the server is newer.
namespace millrace::clickhouse {
namespace {

// They bear on inserts too: one that meets a time limit in the mode `break` succeeds and stores nothing, and
// constraints and materialized views run queries.
constexpr auto kStrictSettings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"result_overflow_mode", "throw"},
    {"read_overflow_mode", "throw"},
    {"read_overflow_mode_leaf", "throw"},
    {"timeout_overflow_mode", "throw"},
    {"timeout_overflow_mode_leaf", "throw"},
    {"sort_overflow_mode", "throw"},
    {"set_overflow_mode", "throw"},
    {"group_by_overflow_mode", "throw"},
    {"distinct_overflow_mode", "throw"},
    {"join_overflow_mode", "throw"},
    {"transfer_overflow_mode", "throw"},
    {"skip_unavailable_shards", "0"},
    {"limit", "0"},
    {"offset", "0"},
    {"extremes", "0"},
    {"output_format_native_encode_types_in_binary_format", "0"},
});

std::string where_table_is(const TableName& name, std::string_view table_column) {
  return absl::StrCat(" WHERE database = ", name.database.empty() ? "currentDatabase()" : quote_literal(name.database),
                      " AND ", table_column, " = ", quote_literal(name.table));
}

std::vector<std::string> read_names(Client& client, std::string_view sql, const std::stop_token& stop) {
  std::vector<std::string> names;
  for (auto& row : client.query(sql, 1, stop)) {
    names.push_back(std::move(row[0]));
  }
  return names;
}

std::vector<Table> read_tables(Client& client, std::string_view from, const std::stop_token& stop) {
  const std::string sql = absl::StrCat(
      "SELECT engine, engine_full, partition_key, length(dependencies_table), sorting_key, create_table_query FROM ",
      from);
  std::vector<Table> tables;
  for (const auto& row : client.query(sql, 6, stop)) {
    tables.push_back({.engine = row[0],
                      .definition = row[1],
                      .partition_key = row[2],
                      .sorting_key = row[4],
                      .has_views = row[3] != "0",
                      .creation = row[5]});
  }
  return tables;
}

// Adds the server's defaults for tables to a query of names and values. Unlike the other system tables used here,
// theirs needs a grant; for a user without it, the smallest defaults of any version stand in.
TextRows query_with_window_defaults(Client& client, const std::string& sql, const std::stop_token& stop) {
  try {
    return client.query(
        sql + " UNION ALL SELECT name, value FROM system.merge_tree_settings WHERE name LIKE '%deduplication_window%'",
        2, stop);
  } catch (const Refusal&) {
    TextRows rows = client.query(sql, 2, stop);
    rows.push_back({"replicated_deduplication_window", "100"});
    rows.push_back({"replicated_deduplication_window_seconds", "3600"});
    return rows;
  }
}

// The server's configuration may give replicated tables defaults of their own.
void read_replicated_window_defaults(Client& client, Server& server, const std::stop_token& stop) {
  constexpr std::string_view kSql =
      "SELECT name, value FROM system.replicated_merge_tree_settings WHERE name LIKE "
      "'replicated_deduplication_window%'";
  for (auto& row : client.query_if_allowed(kSql, 2, stop)) {
    server.settings[row[0]] = std::move(row[1]);
  }
}

}  // namespace

bool is_before(std::string_view version, int year, int month) {
  const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(version, '.');
  std::pair<int, int> release;
  return absl::SimpleAtoi(parts.first, &release.first) && absl::SimpleAtoi(parts.second, &release.second) &&
         release < std::pair(year, month);
}

std::string Location::describe() const {
  return absl::StrCat("ClickHouse table ", table.shown(), " at ", absl::StrJoin(url.hosts, ","));
}

Server read_server(Client& client, const std::vector<std::string>& settings, const std::stop_token& stop) {
  const std::string names =
      absl::StrJoin(settings, ", ", [](std::string* out, const std::string& name) { *out += quote_literal(name); });
  const std::string sql = absl::StrCat("SELECT name, value FROM system.settings WHERE name IN (", names,
                                       ") UNION ALL SELECT '' AS name, version() AS value");
  Server server;
  for (auto& row : query_with_window_defaults(client, sql, stop)) {
    (row[0].empty() ? server.version : server.settings[row[0]]) = std::move(row[1]);
  }
  if (server.version.empty()) {
    throw_failed(absl::StrCat(client.host(), " does not answer as ClickHouse does; check the URL's host and port"));
  }
  if (server.settings.contains(kTokenSetting)) {
    read_replicated_window_defaults(client, server, stop);
  }
  return server;
}

void reject_unknown_settings(Client& client, const Url& url, const Server& server, const std::stop_token& stop) {
  for (const auto& [name, value] : url.settings) {
    if (!server.settings.contains(name)) {
      std::vector<std::string> known = driver_parameters();
      std::ranges::move(read_names(client, "SELECT name FROM system.settings", stop), std::back_inserter(known));
      throw_invalid(absl::StrCat("the URL's parameter ", quote(name),
                                 " is neither the driver's nor a setting of ClickHouse ", server.version,
                                 did_you_mean(name, known)));
    }
  }
}

// A read-only user may change no setting, so only what must change is sent.
void make_strict(const Server& server, Settings& settings) {
  for (const auto& [name, value] : kStrictSettings) {
    const auto in_profile = server.settings.find(name);
    const auto in_url = settings.find(name);
    if (in_profile != server.settings.end() && (in_url != settings.end() ? in_url : in_profile)->second != value) {
      settings[std::string(name)] = value;
    }
  }
}

std::vector<std::string> strict_setting_names() {
  std::vector<std::string> names;
  for (const auto& [name, value] : kStrictSettings) {
    names.emplace_back(name);
  }
  return names;
}

TypeTraits type_traits(std::string_view server_version) {
  if (is_before(server_version, 21, 4)) {
    const DayRange days{.last = to_days({.year = 2105, .month = 12, .day = 31})};
    return {.date = days, .date32 = days, .needs_dictionaries = is_before(server_version, 19, 1)};
  }
  TypeTraits traits{.date = {.last = UINT16_MAX}, .date32 = {.first = kFirstDay, .last = kLastDay}};
  if (is_before(server_version, 22, 8)) {
    traits.date32 = {.first = to_days({.year = 1925}), .last = to_days({.year = 2283, .month = 11, .day = 11})};
  } else if (is_before(server_version, 26, 12)) {
    traits.date32 = {.first = to_days({.year = 1900}), .last = to_days({.year = 2299, .month = 12, .day = 31})};
  }
  return traits;
}

TableColumns read_columns(Client& client, const TableName& name, const std::stop_token& stop) {
  const std::string sql = "DESCRIBE TABLE " + name.sql();
  TextRows rows = client.query(sql, 2, stop);
  if (std::ranges::any_of(rows, [](const auto& row) { return row.size() == 2; })) {
    rows = client.query(sql + " SETTINGS describe_compact_output = 0", 3, stop);
  }
  TableColumns columns;
  for (auto& row : rows) {
    columns.push_back({.name = std::move(row[0]),
                       .type = std::move(row[1]),
                       .computed = row[2] == "MATERIALIZED" || row[2] == "ALIAS",
                       .ephemeral = row[2] == "EPHEMERAL",
                       .default_expression = row.size() > 3 ? row[3] : ""});
  }
  return columns;
}

std::string explain_missing(const TableName& name, const Refusal& refusal) {
  return absl::StrCat("table ", name.shown(), " is missing; create it, or correct 'table-name' or the URL's database. ",
                      refusal.what());
}

Table read_table(Client& client, const TableName& name, const std::stop_token& stop) {
  const std::vector<Table> tables = read_tables(client, "system.tables" + where_table_is(name, "name"), stop);
  return tables.empty() ? Table() : tables[0];
}

std::vector<Table> read_tables_on(Client& client, std::string_view cluster, const TableName& name,
                                  const std::stop_token& stop) {
  return read_tables(client,
                     absl::StrCat("cluster(", quote_literal(cluster), ", system, tables)", where_table_is(name, "name"),
                                  " SETTINGS skip_unavailable_shards = 1"),
                     stop);
}

std::vector<std::string_view> engine_arguments(const Table& table) {
  std::string_view rest = table.definition;
  if (!absl::ConsumePrefix(&rest, table.engine + "(")) {
    return {};
  }
  const std::string_view all = rest;
  for (int depth = 0; !rest.empty() && (depth > 0 || rest.front() != ')');) {
    const char c = rest.front();
    if ((c != '\'' && c != '`') || !take_quoted(rest)) {
      depth += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
      rest.remove_prefix(std::min<size_t>(1, rest.size()));
    }
  }
  return split_list(all.substr(0, all.size() - rest.size()));
}

std::vector<std::string> key_expressions(std::string_view key) {
  if (key == "tuple()") {
    return {};
  }
  std::vector<std::string_view> items = split_list(key);
  // Parentheses around all of it make a tuple, unless they belong to two operands, as in (a + 1) * (b + 1).
  if (items.size() == 1 && key.starts_with('(') && key.ends_with(')')) {
    const std::string_view inner = key.substr(1, key.size() - 2);
    if (split_list(inner).size() > 1) {
      items = split_list(inner);
    }
  }
  std::vector<std::string> expressions;
  for (const std::string_view item : items) {
    if (!item.empty()) {
      expressions.emplace_back(absl::StripSuffix(item, " DESC"));
    }
  }
  return expressions;
}

std::vector<std::string> read_partition_columns(Client& client, const TableName& name, const std::stop_token& stop) {
  return read_names(
      client,
      absl::StrCat("SELECT name FROM system.columns", where_table_is(name, "table"), " AND is_in_partition_key"), stop);
}

}  // namespace millrace::clickhouse
