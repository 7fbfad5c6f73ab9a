#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connectors/clickhouse/sink/cluster.h"
#include "connectors/sink.h"

namespace millrace::clickhouse {

inline constexpr std::string_view kShardSetting = "insert_shard_id";

// What becomes of updates and deletes.
enum class Strategy : uint8_t { kInsert, kReplacing, kCollapsing };

// What the job gives a table.
struct Feed {
  std::vector<std::string> columns;  // Those that get values.
  std::vector<std::string> key;      // The primary key.
  Strategy strategy = Strategy::kInsert;
};

// How rows go into one table on one server, and what that promises. Deciding it does no I/O.
struct InsertPolicy {
  // Exactly once holds where each insert carries its delivery's id as kTokenSetting.
  Guarantee guarantee;
  // Whether the server knows kTokenSetting. An insert that must never be dropped then carries one that is new.
  bool takes_tokens = false;
  Settings settings;
  // Whether a refused insert has stored nothing. Not so where rows go on to views, to other tables, or to
  // shards of the server's choice.
  bool refuses_whole = false;
  // Whether stored changes may be sent again under other tokens, since only each key's last one counts.
  bool merges_repeats = false;
  // The part of a label that changes with the table's definition. Empty for a table without constraints.
  std::string constraints_label;
  // Whether each insert names its shard with kShardSetting.
  bool chooses_shards = false;
  // Whether only the server that took an insert remembers it.
  bool remembers_locally = false;
  std::optional<int64_t> remembers_seconds;
  int64_t remembers_blocks = 0;
  // Set if the engine merges the rows of one partition and sorting key by their order, which must then be kept: the
  // expressions in which such rows are equal.
  std::optional<std::vector<std::string>> merged_by;

  bool may_sort_by(const std::string& column) const;
};

bool is_replicated(const Table& table);

// Whether equal rows always give an equal value. A column that the job leaves out may have a default such as now().
bool is_repeatable(std::string_view expression, const Feed& feed);

// Whether the server's message is about a constraint that refuses equal rows each time.
bool is_repeatable_violation(std::string_view message, const Feed& feed);

// The settings that a Server must have been asked for.
std::vector<std::string> settings_of_interest(const Url& url);
// Whether the guarantee depends on a setting, so that the URL's value for it is not used.
bool is_overridden(std::string_view setting);

// Throws if the table would drop new rows.
InsertPolicy choose_policy(const Url& url, const Server& server, const TableName& name, const Table& table,
                           const Feed& feed = {});
// For a Distributed table.
InsertPolicy choose_policy(const Url& url, const Server& server, const Cluster& cluster, const Feed& feed);

}  // namespace millrace::clickhouse
