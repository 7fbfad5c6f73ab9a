#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "connectors/clickhouse/sink/insert_policy.h"
#include "connectors/clickhouse/sink/shares.h"

// Updates and deletes as inserts that a table's engine merges.
namespace millrace::clickhouse {

// The engine's own columns, which the sink fills. Those that it lacks are empty.
struct ChangeColumns {
  std::string version;
  std::string deleted;
  std::string sign;
};

// Throws unless the table, or each table behind `cluster`, merges the job's changes rightly.
ChangeColumns find_change_columns(const Feed& feed, const TableName& name, const TableColumns& columns,
                                  const Table& table, const std::optional<Cluster>& cluster,
                                  const InsertPolicy& policy);

// The part of a label from which the versions of one start of the job count up.
std::string version_label(int64_t start_millis);
// Above that of each earlier delivery, unless the clock has gone back to before the job's previous start.
int64_t version_of(const Delivery& delivery);

// Ascending. Throws if one is missing.
std::vector<size_t> find_key(const Schema& schema, const std::vector<std::string>& key);
Batch with_columns(Batch batch, const std::vector<size_t>& columns);
// Adds a BIGINT column.
void add_constant(Share& share, const std::string& name, int64_t value);
// The last change of each key: the whole rows, and the deleted keys.
std::pair<Share, Share> last_changes(const Share& changes, const std::vector<size_t>& key);

// For a ReplacingMergeTree: those two shares with the engine's columns, as far as they have rows.
std::vector<Share> as_versions(const Share& changes, const std::vector<std::string>& key, const ChangeColumns& columns,
                               int64_t version);
bool has_deletes(const Share& changes);

}  // namespace millrace::clickhouse
