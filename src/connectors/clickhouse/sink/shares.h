#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "connectors/clickhouse/sink/route.h"

namespace millrace::clickhouse {

// Rows of a delivery that go out as one insert. Copying one shares its columns.
struct Share {
  std::string token;  // No other rows ever go to the same shard under it.
  Schema schema;
  std::vector<Batch> batches;
  uint32_t shard = 0;  // 0 leaves the choice to the server.

  // Adds some rows of a batch with the share's schema.
  void add_rows(const Batch& from, std::span<const uint32_t> picked);
};

// A pure function. Under a key, each shard that has rows gets a share; without one, a single shard gets them all.
std::vector<Share> divide(Share whole, const Route& route);

// For each row of `whole`, whether divide() puts it in a share with one of these tokens.
std::vector<bool> rows_under(const std::unordered_set<std::string>& tokens, const Share& whole, const Route& route);

}  // namespace millrace::clickhouse
