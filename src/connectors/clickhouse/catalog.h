#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "connectors/clickhouse/http/client.h"
#include "connectors/clickhouse/native/column_writer.h"

// What a server says about itself and about a table.
namespace millrace::clickhouse {

inline constexpr std::string_view kTokenSetting = "insert_deduplication_token";

struct Location {
  Url url;
  TableName table;

  // Such as "ClickHouse table db.t at host:8123".
  std::string describe() const;
};

struct Server {
  std::string version;
  // The user's values of the settings that were asked for, as far as the server has them, and the defaults of the
  // tables' deduplication windows.
  Settings settings;
};

struct TableColumn {
  std::string name;
  std::string type;
  bool computed = false;   // MATERIALIZED or ALIAS: it cannot be given a value.
  bool ephemeral = false;  // It takes a value, which is not stored.
  std::string default_expression;

  bool operator==(const TableColumn&) const = default;
};
using TableColumns = std::vector<TableColumn>;

struct Table {
  std::string engine;      // Such as "ReplicatedMergeTree".
  std::string definition;  // The engine with its arguments, keys and settings.
  std::string partition_key;
  std::string sorting_key;
  bool has_views = false;  // Whether materialized views read from it.
  std::string creation;    // Its CREATE statement.
};

Server read_server(Client& client, const std::vector<std::string>& settings, const std::stop_token& stop);
// Throws for a parameter of the URL that `server`, which was asked for them all, does not have.
void reject_unknown_settings(Client& client, const Url& url, const Server& server, const std::stop_token& stop);
// Overrides the settings, of the URL or the user's profile, under which the server would leave out or add rows without
// an error. `server` was asked for strict_setting_names().
void make_strict(const Server& server, Settings& settings);
std::vector<std::string> strict_setting_names();
bool is_before(std::string_view version, int year, int month);
TypeTraits type_traits(std::string_view server_version);

// Throws a Refusal with Cause::kNoTable if there is no such table.
TableColumns read_columns(Client& client, const TableName& name, const std::stop_token& stop);
std::string explain_missing(const TableName& name, const Refusal& refusal);
// The engine is empty if there is no such table.
Table read_table(Client& client, const TableName& name, const std::stop_token& stop);
// The table as one replica of each shard has it. Shards that are down are left out.
std::vector<Table> read_tables_on(Client& client, std::string_view cluster, const TableName& name,
                                  const std::stop_token& stop);
// What stands in the parentheses after the engine's name, as parts of the definition.
std::vector<std::string_view> engine_arguments(const Table& table);
// The expressions of a sorting key or a partition key.
std::vector<std::string> key_expressions(std::string_view key);
// The columns from which a row's partition is computed.
std::vector<std::string> read_partition_columns(Client& client, const TableName& name, const std::stop_token& stop);

}  // namespace millrace::clickhouse
