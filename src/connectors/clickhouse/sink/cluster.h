#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "connectors/clickhouse/catalog.h"

namespace millrace::clickhouse {

// What lies behind a Distributed table, as far as the server tells this user.
struct Cluster {
  std::string name;
  TableName shard_table;
  std::string sharding_key;       // Empty if there is none.
  std::vector<uint32_t> weights;  // By shard; empty if they cannot be seen.
  std::vector<Table> tables;      // Those of the shards that answered.
  bool has_views = false;         // Whether materialized views read from the Distributed table itself.

  // Whether the key is a random number and nothing else, so that any shard is right for any row.
  bool is_random() const;
};

// Gives all but the weights and the tables, or nothing for another engine.
std::optional<Cluster> parse_distributed(const Table& table);
// Gives nothing, and asks nothing, for another engine.
std::optional<Cluster> read_cluster(Client& client, const Table& table, const std::stop_token& stop);

}  // namespace millrace::clickhouse
