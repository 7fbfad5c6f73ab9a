#include "connectors/clickhouse/sink/insert_policy.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <set>

#include "connectors/clickhouse/sink/route.h"
#include "core/error.h"
#include "core/format_value.h"

namespace millrace::clickhouse {
namespace {

constexpr std::string_view kPartitionLimit = "max_partitions_per_insert_block";
constexpr std::string_view kLocalWindow = "non_replicated_deduplication_window";
constexpr std::string_view kReplicatedWindow = "replicated_deduplication_window";
constexpr std::string_view kReplicatedSeconds = "replicated_deduplication_window_seconds";

struct FixedSetting {
  std::string_view name;
  std::string_view value;
  std::string_view value_with_token = value;
};

constexpr auto kFixedSettings = std::to_array<FixedSetting>({
    // An answer means that the rows are stored, on every shard, and it tells of every error.
    {"async_insert", "0"},
    {"insert_distributed_sync", "1"},
    {"distributed_foreground_insert", "1"},
    {"send_progress_in_http_headers", "0"},
    // The server refuses a block that no longer matches the table, and does not wrap or drop its values.
    {"input_format_native_allow_types_conversion", "0"},
    {"input_format_null_as_default", "0"},
    {"input_format_skip_unknown_fields", "0"},
    // A block gives its types as text.
    {"input_format_native_decode_types_in_binary_format", "0"},
    // A refused insert has stored nothing, as it is not cut into several blocks.
    {"throw_on_max_partitions_per_insert_block", "1"},
    {"use_strict_insert_block_limits", "0"},
    // Without a token the server compares contents, and would drop new rows that equal earlier ones.
    {"insert_deduplicate", "0", "1"},
    {"deduplicate_insert", "disable", "enable"},
});

std::optional<int64_t> number_in(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  int64_t number = 0;
  return found != settings.end() && absl::SimpleAtoi(found->second, &number) ? std::optional(number) : std::nullopt;
}

// The table's own value, or else the server's default, or else 0.
int64_t table_setting(const Server& server, const Table& table, std::string_view name) {
  const std::string label = absl::StrCat(" ", name, " = ");
  const size_t at = table.definition.rfind(label);
  if (at == std::string::npos) {
    return number_in(server.settings, name).value_or(0);
  }
  const size_t value = table.definition.find_first_not_of('\'', at + label.size());
  return value == std::string::npos ? 0 : std::strtoll(&table.definition[value], nullptr, 10);
}

bool is_merge_tree(const Table& table) { return table.engine.ends_with("MergeTree"); }
std::string_view window_setting(const Table& table) { return is_replicated(table) ? kReplicatedWindow : kLocalWindow; }

std::string explain_no_tokens(const Server& server) {
  return absl::StrCat("ClickHouse ", server.version,
                      " cannot tell a repeated insert from new, equal rows; exactly once needs version 22.2 or later");
}

// Old servers ignore insert_deduplicate for a table that is not replicated, so only a token keeps equal rows.
void reject_comparison_of_contents(const Server& server, const Table& table) {
  if (!server.settings.contains(kTokenSetting) && is_merge_tree(table) && !is_replicated(table) &&
      table_setting(server, table, kLocalWindow) > 0) {
    throw_failed(absl::StrCat("ClickHouse ", server.version, " would drop a flush whose rows equal those of a recent ",
                              "one, since the table has a ", kLocalWindow,
                              "; set that to 0, or use version 22.2 or later"));
  }
}

// Nothing if the table can tell a repeated insert from a new one. `name` is as ALTER TABLE takes it.
std::optional<std::string> why_repeats_stay(const Server& server, std::string_view name, const Table& table) {
  if (table.engine == "Buffer") {
    return "a Buffer table keeps repeated inserts, and loses the rows in its memory if the server crashes; write to "
           "the table behind it";
  }
  if (!is_merge_tree(table)) {
    return absl::StrCat("a ", table.engine, " table keeps repeated inserts; exactly once needs a MergeTree table");
  }
  if (!server.settings.contains(kTokenSetting)) {
    return explain_no_tokens(server);
  }
  if (table_setting(server, table, window_setting(table)) == 0) {
    return absl::StrCat("the table does not deduplicate inserts; for exactly once, run: ALTER TABLE ", name,
                        " MODIFY SETTING ", window_setting(table), " = 1000");
  }
  return std::nullopt;
}

std::string describe_deduplication(int64_t window, const Url& url, const Table& table) {
  std::string detail = absl::StrCat("the table drops a repeated insert that is among its last ", window, " blocks");
  if (url.hosts.size() > 1) {
    detail += ", if all hosts lead to this table or its replicas";
  }
  if (table.has_views) {
    detail +=
        "; since it has materialized views, an insert is not split to fit that window, and the views follow their own "
        "settings";
  }
  return detail;
}

// Under such a key, sorting rows by its columns does not gather a partition's rows: halves would span as many
// partitions as the whole, until they are tiny.
bool scatters_neighbours(std::string_view partition_key) {
  return partition_key.contains('%') || absl::StrContainsIgnoreCase(partition_key, "modulo") ||
         absl::StrContainsIgnoreCase(partition_key, "hash");
}

// Each partition of an insert takes a place in the window, which other writers use too. 0 is no limit.
int64_t partition_limit(const Url& url, const Server& server, const Table& table, int64_t window) {
  const int64_t usual =
      scatters_neighbours(table.partition_key) ? 0 : number_in(server.settings, kPartitionLimit).value_or(0);
  const int64_t limit = number_in(url.settings, kPartitionLimit).value_or(usual);
  if (window == 0) {
    return limit;
  }
  const int64_t share = std::max<int64_t>(window / 2, 1);
  return limit == 0 ? share : std::min(limit, share);
}

// `why` says why repeats stay, if they do. `one_table` is whether each insert goes to a single table.
InsertPolicy make_policy(const Url& url, const Server& server, const Table& table, std::optional<std::string> why,
                         const Feed& feed, bool one_table) {
  InsertPolicy policy{.takes_tokens = server.settings.contains(kTokenSetting),
                      .settings = url.settings,
                      .refuses_whole = one_table && is_merge_tree(table) && !table.has_views,
                      .merges_repeats = feed.strategy != Strategy::kInsert && !table.has_views};
  if (table.engine != "MergeTree" && table.engine != "ReplicatedMergeTree" && table.engine != "SharedMergeTree") {
    policy.merged_by = key_expressions(table.sorting_key);
    std::ranges::move(key_expressions(table.partition_key), std::back_inserter(*policy.merged_by));
  }
  if (table.creation.contains(" CONSTRAINT ")) {
    policy.constraints_label = absl::StrCat("c", stable_hash(table.creation), ".");
  }
  int64_t window = 0;
  if (why) {
    policy.guarantee.detail = std::move(*why);
  } else {
    window = table_setting(server, table, window_setting(table));
    policy.guarantee = {.exactly_once = true, .detail = describe_deduplication(window, url, table)};
    policy.remembers_blocks = window;
    policy.remembers_locally = !is_replicated(table);
    if (is_replicated(table)) {
      policy.remembers_seconds = table_setting(server, table, kReplicatedSeconds);
    }
  }

  const auto set = [&](std::string_view setting, std::string_view value) {
    if (server.settings.contains(setting)) {
      policy.settings[std::string(setting)] = value;
    }
  };
  policy.settings.erase(std::string(kTokenSetting));
  make_strict(server, policy.settings);
  for (const FixedSetting& setting : kFixedSettings) {
    set(setting.name, policy.guarantee.exactly_once ? setting.value_with_token : setting.value);
  }
  // A view or a shard would refuse only after others have stored their rows, too late to split the insert.
  set(kPartitionLimit, absl::StrCat(policy.refuses_whole ? partition_limit(url, server, table, window) : 0));
  return policy;
}

// The shards' table that remembers least, with the views and constraints of all. Its engine is empty if none is known.
Table weakest_table(const Server& server, const Cluster& cluster) {
  if (cluster.tables.empty()) {
    return {};
  }
  Table weakest = std::ranges::min(cluster.tables, {}, [&](const Table& table) {
    return is_merge_tree(table) ? table_setting(server, table, window_setting(table)) : -1;
  });
  weakest.has_views = cluster.has_views || std::ranges::any_of(cluster.tables, &Table::has_views);
  std::set<std::string_view> creations;
  for (const Table& table : cluster.tables) {
    creations.insert(table.creation);
  }
  weakest.creation = absl::StrJoin(creations, ";");
  return weakest;
}

std::optional<std::string> why_shards_keep_repeats(const Server& server, const Cluster& cluster, const Table& table) {
  if (!server.settings.contains(kTokenSetting)) {
    return explain_no_tokens(server);
  }
  if (cluster.weights.empty()) {
    return absl::StrCat("the shards of cluster ", quote(cluster.name),
                        " cannot be listed; for exactly once, grant the user SELECT on system.clusters",
                        cluster.name.contains('{') ? " and system.macros" : "");
  }
  if (table.engine.empty()) {
    return absl::StrCat("it is not known whether the shards' table ", cluster.shard_table.shown(),
                        " deduplicates inserts; for exactly once, name its database in the Distributed table, grant "
                        "the user SHOW TABLES on it, and connect to a server that has it");
  }
  const auto why = why_repeats_stay(
      server, absl::StrCat(cluster.shard_table.shown(), " ON CLUSTER ", quote_literal(cluster.name)), table);
  return why ? std::optional("on the shards, " + *why) : std::nullopt;
}

bool is_pure_function(std::string_view name) {
  constexpr auto kOthers =
      std::to_array<std::string_view>({"abs", "assumeNotNull", "bitAnd", "bitXor", "CAST", "coalesce", "concat",
                                       "CRC32", "CRC64", "halfMD5", "ifNull", "intDiv", "lower", "modulo", "tuple"});
  constexpr auto kTests =
      std::to_array<std::string_view>({"empty", "endsWith", "has", "isFinite", "isNotNull", "isNull", "isValidJSON",
                                       "length", "lengthUTF8", "match", "notEmpty", "startsWith"});
  const bool converts = name.size() > 2 && name.starts_with("to") && absl::ascii_isupper(name[2]);
  return converts || name.contains("Hash") || std::ranges::contains(kOthers, name) ||
         std::ranges::contains(kTests, name);
}

}  // namespace

bool is_replicated(const Table& table) {
  return table.engine.starts_with("Replicated") || table.engine.starts_with("Shared");
}

bool is_repeatable(std::string_view expression, const Feed& feed) {
  constexpr auto kKeywords =
      std::to_array<std::string_view>({"AND", "OR", "NOT", "IN", "IS", "NULL", "LIKE", "ILIKE", "true", "false"});
  const Mentions mentions = find_mentions(expression);
  return !expression.empty() && std::ranges::all_of(mentions.functions, is_pure_function) &&
         std::ranges::all_of(mentions.columns, [&](const std::string& name) {
           return std::ranges::contains(feed.columns, name) || std::ranges::contains(kKeywords, name);
         });
}

bool is_repeatable_violation(std::string_view message, const Feed& feed) {
  constexpr std::string_view kBefore = ". Expression: ";
  const size_t start = message.find(kBefore);
  const size_t end = message.find("). Column values: ", start);
  return end != std::string_view::npos && is_repeatable(message.substr(0, end).substr(start + kBefore.size()), feed);
}

std::vector<std::string> settings_of_interest(const Url& url) {
  std::vector<std::string> names = {std::string(kTokenSetting), std::string(kShardSetting),
                                    std::string(kPartitionLimit), "readonly"};
  for (const FixedSetting& setting : kFixedSettings) {
    names.emplace_back(setting.name);
  }
  names.append_range(strict_setting_names());
  for (const auto& [name, value] : url.settings) {
    names.push_back(name);
  }
  return names;
}

bool is_overridden(std::string_view setting) {
  return setting == kTokenSetting || std::ranges::contains(kFixedSettings, setting, &FixedSetting::name) ||
         std::ranges::contains(strict_setting_names(), setting);
}

bool InsertPolicy::may_sort_by(const std::string& column) const {
  return !merged_by || std::ranges::contains(*merged_by, column) ||
         std::ranges::contains(*merged_by, quote_name(column));
}

InsertPolicy choose_policy(const Url& url, const Server& server, const TableName& name, const Table& table,
                           const Feed& feed) {
  reject_comparison_of_contents(server, table);
  return make_policy(url, server, table, why_repeats_stay(server, name.shown(), table), feed, true);
}

InsertPolicy choose_policy(const Url& url, const Server& server, const Cluster& cluster, const Feed& feed) {
  const bool url_names_shard = number_in(url.settings, kShardSetting).value_or(0) != 0;
  const bool chooses =
      !url_names_shard && cluster.is_random() && server.settings.contains(kShardSetting) && !cluster.weights.empty();
  const bool one_shard = url_names_shard || cluster.weights.size() == 1;
  for (const Table& on_shard : cluster.tables) {
    reject_comparison_of_contents(server, on_shard);
  }
  const Table table = weakest_table(server, cluster);

  std::optional<std::string> why = why_shards_keep_repeats(server, cluster, table);
  if (!why && !one_shard && !chooses && !is_repeatable(cluster.sharding_key, feed)) {
    why = absl::StrCat("the sharding key ", quote(cluster.sharding_key),
                       " may spread a repeated insert differently; exactly once needs rand(), or a hash of columns "
                       "that the job writes");
  }
  InsertPolicy policy = make_policy(url, server, table, std::move(why), feed, one_shard || chooses);
  policy.chooses_shards = chooses;
  policy.remembers_locally = false;
  if (policy.guarantee.exactly_once) {
    policy.guarantee.detail = "a repeated insert goes to the same shards, where " + policy.guarantee.detail;
  }
  if (!feed.key.empty() && cluster.is_random() && !chooses && !one_shard) {
    policy.guarantee.detail += "; the rows of one primary key are spread over the shards";
  }
  return policy;
}

}  // namespace millrace::clickhouse
