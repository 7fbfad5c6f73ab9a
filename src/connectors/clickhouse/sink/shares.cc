#include "connectors/clickhouse/sink/shares.h"

#include <absl/strings/str_cat.h>

namespace millrace::clickhouse {

void Share::add_rows(const Batch& from, std::span<const uint32_t> picked) {
  if (!picked.empty()) {
    batches.emplace_back(schema).assign_rows(from, picked);
  }
}

std::vector<Share> divide(Share whole, const Route& route) {
  if (route.key.empty()) {
    whole.shard = route.shard_for(stable_hash(whole.token));
    return {std::move(whole)};
  }
  // Under another route a shard would get other rows.
  const std::string stem = absl::StrCat(whole.token, "-", stable_hash(route.label()), "-");
  std::vector<Share> shares;
  shares.reserve(route.weights.size());
  for (uint32_t shard = 1; shard <= route.weights.size(); ++shard) {
    shares.push_back({.token = absl::StrCat(stem, shard), .schema = whole.schema, .shard = shard});
  }
  for (const Batch& batch : whole.batches) {
    std::vector<std::vector<uint32_t>> picked(shares.size());
    uint32_t row = 0;
    for (const uint32_t shard : route.shards_of(whole.schema, batch)) {
      picked[shard - 1].push_back(row++);
    }
    for (Share& share : shares) {
      share.add_rows(batch, picked[share.shard - 1]);
    }
  }
  std::erase_if(shares, [](const Share& share) { return share.batches.empty(); });
  return shares;
}

std::vector<bool> rows_under(const std::unordered_set<std::string>& tokens, const Share& whole, const Route& route) {
  std::vector<bool> by_shard(route.weights.size() + 1);
  for (const Share& share : divide(whole, route)) {
    by_shard[share.shard] = tokens.contains(share.token);
  }
  std::vector<bool> by_row;
  for (const Batch& batch : whole.batches) {
    for (const uint32_t shard : route.shards_of(whole.schema, batch)) {
      by_row.push_back(by_shard[shard]);
    }
  }
  return by_row;
}

}  // namespace millrace::clickhouse
