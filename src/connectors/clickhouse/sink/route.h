#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/batch.h"

namespace millrace::clickhouse {

// The same in every version of Millrace: labels and the places of keys outlive it.
uint64_t stable_hash(std::string_view text);

// Appends a text that is equal for equal keys only, and stays the same when a column's type is widened.
void format_key(const Batch& batch, std::span<const size_t> columns, size_t row, Bytes& out);

// Which shard gets which rows of a delivery. It is the delivery's label, so a repeat is divided as the first attempt
// was, even after the cluster or the job has changed. Shards are numbered from 1.
struct Route {
  std::vector<uint32_t> weights;  // By shard; empty if there are none.
  std::vector<uint32_t> key;      // The primary key's columns, as hashes of their names.

  static Route make(std::vector<uint32_t> weights, std::span<const std::string> key_names);
  // Skips the parts of the label that are not its own.
  static Route parse(std::string_view label);
  std::string label() const;
  // Whether a cluster of this many shards has all that the route uses.
  bool fits(size_t shards) const;

  // Gives each shard its weight's share of consecutive numbers. Requires a weight above 0.
  uint32_t shard_for(uint64_t number) const;
  // The shard of each row, by its key.
  std::vector<uint32_t> shards_of(const Schema& schema, const Batch& batch) const;
};

}  // namespace millrace::clickhouse
