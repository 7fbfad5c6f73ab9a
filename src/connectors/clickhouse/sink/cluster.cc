#include "connectors/clickhouse/sink/cluster.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

namespace millrace::clickhouse {
namespace {

std::string expand_macros(Client& client, std::string name, const std::stop_token& stop) {
  if (name.contains('{')) {
    for (const auto& row : client.query_if_allowed("SELECT macro, substitution FROM system.macros", 2, stop)) {
      absl::StrReplaceAll({{absl::StrCat("{", row[0], "}"), row[1]}}, &name);
    }
  }
  return name;
}

std::vector<uint32_t> read_weights(Client& client, const std::string& cluster, const std::stop_token& stop) {
  const std::string sql =
      absl::StrCat("SELECT shard_weight FROM system.clusters WHERE cluster = ", quote_literal(cluster),
                   " AND replica_num = 1 ORDER BY shard_num");
  std::vector<uint32_t> weights;
  for (const auto& row : client.query_if_allowed(sql, 1, stop)) {
    if (!absl::SimpleAtoi(row[0], &weights.emplace_back())) {
      return {};
    }
  }
  return std::ranges::any_of(weights, std::identity()) ? weights : std::vector<uint32_t>();
}

// Asking the shards needs a grant. Without it, the server's own table of that name stands for theirs.
std::vector<Table> read_shard_tables(Client& client, const Cluster& cluster, const std::stop_token& stop) {
  if (cluster.shard_table.database.empty()) {
    return {};  // Each replica has a default database of its own.
  }
  try {
    return read_tables_on(client, cluster.name, cluster.shard_table, stop);
  } catch (const Refusal&) {
    const Table own = read_table(client, cluster.shard_table, stop);
    return own.engine.empty() ? std::vector<Table>() : std::vector{own};
  }
}

}  // namespace

bool Cluster::is_random() const {
  return sharding_key == "rand()" || sharding_key == "rand32()" || sharding_key == "rand64()";
}

std::optional<Cluster> parse_distributed(const Table& table) {
  if (table.engine != "Distributed") {
    return std::nullopt;
  }
  std::vector<std::string_view> arguments = engine_arguments(table);
  arguments.resize(4);
  return Cluster{.name = unquoted(arguments[0]),
                 .shard_table = {.database = unquoted(arguments[1]), .table = unquoted(arguments[2])},
                 .sharding_key = std::string(arguments[3]),
                 .has_views = table.has_views};
}

std::optional<Cluster> read_cluster(Client& client, const Table& table, const std::stop_token& stop) {
  std::optional<Cluster> cluster = parse_distributed(table);
  if (cluster) {
    cluster->name = expand_macros(client, cluster->name, stop);
    cluster->weights = read_weights(client, cluster->name, stop);
    cluster->tables = read_shard_tables(client, *cluster, stop);
  }
  return cluster;
}

}  // namespace millrace::clickhouse
