#include "connectors/clickhouse/sink/changes.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "core/format_value.h"

namespace millrace::clickhouse {
namespace {

constexpr int64_t kMicrosPerMilli = 1000;

bool reads_own_writes(const Table& table, const Settings& settings) {
  const auto value = [&](std::string_view name) {
    const auto found = settings.find(name);
    return found == settings.end() ? "" : found->second;
  };
  const std::string quorum = value("insert_quorum");
  const bool has_quorum = !quorum.empty() && quorum != "0" && quorum != "1" && value("insert_quorum_parallel") == "0";
  return !is_replicated(table) ||
         (value("select_sequential_consistency") == "1" && (has_quorum || table.engine.starts_with("Shared")));
}

// The times after which the table's TTL deletes a row.
std::vector<std::string_view> deletion_times(const Table& table) {
  constexpr std::string_view kClause = " TTL ";
  std::string_view rules = table.definition;
  rules = rules.substr(0, rules.rfind(" SETTINGS "));
  const size_t start = rules.find(kClause);
  std::vector<std::string_view> times;
  if (start != std::string_view::npos) {
    for (const std::string_view rule : split_list(rules.substr(start + kClause.size()))) {
      if (!rule.contains(" TO DISK ") && !rule.contains(" TO VOLUME ") && !rule.contains(" RECOMPRESS ")) {
        times.push_back(rule.substr(0, rule.find(" WHERE ")));
      }
    }
  }
  return times;
}

bool reads_clock(const std::string& function) { return function.starts_with("now") || function == "today"; }

// Says what is wrong with a table.
class Inspection {
 public:
  Inspection(const Feed& feed, const TableName& name, const TableColumns& columns)
      : feed_(feed), name_(name), columns_(columns) {}

  [[noreturn]] void refuse(std::string_view why) const {
    throw_failed(absl::StrCat("'sink.update-strategy' = '", collapses() ? "collapsing" : "replacing",
                              "' cannot be used with ClickHouse table ", name_.shown(), ": ", why));
  }

  ChangeColumns inspect(const Table& table, const Settings& settings) const {
    const ChangeColumns own = engine_columns(table);
    const auto version = std::ranges::find(columns_, own.version, &TableColumn::name);
    if (!own.version.empty() && (version == columns_.end() || version->type != "UInt64")) {
      refuse(absl::StrCat("its version column ", quote(own.version), " must be UInt64"));
    }
    if (collapses() && !reads_own_writes(table, settings)) {
      refuse(
          "a replica may lag, and then the wrong rows would be cancelled; add insert_quorum=auto (or a number above "
          "1), "
          "insert_quorum_parallel=0 and select_sequential_consistency=1 to the URL");
    }
    // A VersionedCollapsingMergeTree adds its version to the sorting key.
    require_only_key(table.sorting_key, "sorting key", collapses() ? own.version : "");
    require_only_key(table.partition_key, "partition key");
    std::vector<std::string> sorted_by = key_expressions(table.sorting_key);
    std::ranges::transform(sorted_by, sorted_by.begin(), unquoted);
    for (const std::string& column : feed_.key) {
      if (!std::ranges::contains(sorted_by, column)) {
        refuse(absl::StrCat("its sorting key lacks column ", quote(column), " of the PRIMARY KEY"));
      }
    }
    if (!collapses()) {
      for (const std::string_view time : deletion_times(table)) {
        require_lasting_deletes(find_mentions(time).columns);
      }
    }
    return own;
  }

  // The rows of a key merge only if they agree in it.
  void require_only_key(std::string_view expression, std::string_view what, std::string_view besides = "") const {
    for (const std::string& column : find_mentions(expression).columns) {
      if (column != besides && std::ranges::contains(columns_, column, &TableColumn::name) &&
          !std::ranges::contains(feed_.key, column)) {
        refuse(absl::StrCat("its ", what, " uses column ", quote(column), ", which is not in the PRIMARY KEY"));
      }
    }
  }

 private:
  bool collapses() const { return feed_.strategy == Strategy::kCollapsing; }

  // A delete has defaults outside its key. If they made it expire at once, the deleted row would stay.
  void require_lasting_deletes(std::vector<std::string> names) const {
    absl::flat_hash_set<std::string> seen(feed_.key.begin(), feed_.key.end());
    for (size_t i = 0; i < names.size(); ++i) {
      const auto column = std::ranges::find(columns_, names[i], &TableColumn::name);
      if (column == columns_.end() || !seen.insert(column->name).second) {
        continue;
      }
      const Mentions mentions = find_mentions(column->default_expression);
      if (std::ranges::contains(feed_.columns, column->name) && std::ranges::none_of(mentions.functions, reads_clock)) {
        refuse(absl::StrCat("its TTL uses column ", quote(column->name),
                            ", which a delete leaves at its default, so deletes would expire before their rows; give "
                            "that column DEFAULT now()"));
      }
      names.append_range(mentions.columns);
    }
  }

  ChangeColumns engine_columns(const Table& table) const {
    std::vector<std::string> own;
    for (const std::string_view argument : engine_arguments(table)) {
      if (!argument.empty() && !argument.starts_with('\'')) {  // A replicated table's path and name come first.
        own.push_back(unquoted(argument));
      }
    }
    if (collapses() && (!table.engine.ends_with("CollapsingMergeTree") || own.empty())) {
      refuse("its engine must be CollapsingMergeTree or VersionedCollapsingMergeTree");
    }
    if (!collapses() && (!table.engine.ends_with("ReplacingMergeTree") || own.size() != 2)) {
      refuse("its engine must be ReplacingMergeTree(version, deleted), with both arguments");
    }
    for (const std::string& column : own) {
      if (std::ranges::contains(feed_.columns, column)) {
        refuse(absl::StrCat("Millrace fills column ", quote(column), "; leave it out of the job's table"));
      }
    }
    own.resize(2);
    return collapses() ? ChangeColumns{.version = own[1], .sign = own[0]}
                       : ChangeColumns{.version = own[0], .deleted = own[1]};
  }

  const Feed& feed_;
  const TableName& name_;
  const TableColumns& columns_;
};

template <typename Items>
Items pick(const Items& items, const std::vector<size_t>& indexes) {
  Items picked;
  std::ranges::transform(indexes, std::back_inserter(picked), [&](size_t index) { return items[index]; });
  return picked;
}

}  // namespace

ChangeColumns find_change_columns(const Feed& feed, const TableName& name, const TableColumns& columns,
                                  const Table& table, const std::optional<Cluster>& cluster,
                                  const InsertPolicy& policy) {
  const Inspection inspection(feed, name, columns);
  ChangeColumns found;
  if (cluster && cluster->tables.empty()) {
    inspection.refuse("the user cannot see the shards' table " + cluster->shard_table.shown());
  }
  for (const Table& storing : cluster ? std::span(cluster->tables) : std::span(&table, 1)) {
    found = inspection.inspect(storing, policy.settings);
  }
  if (cluster && cluster->weights.size() != 1) {
    inspection.require_only_key(cluster->sharding_key, "sharding key");
    if (!policy.chooses_shards && !is_repeatable(cluster->sharding_key, feed)) {
      inspection.refuse("the rows of one key would be spread over the shards; shard by a hash of the PRIMARY KEY");
    }
  }
  return found;
}

std::string version_label(int64_t start_millis) { return absl::StrCat("v", start_millis); }

// A job gives out far fewer than a number per microsecond, so its versions never overtake the clock.
int64_t version_of(const Delivery& delivery) {
  const size_t at = delivery.label.find('v');
  int64_t start_millis = 0;
  if (at == std::string::npos || !absl::SimpleAtoi(delivery.label.substr(at + 1), &start_millis)) {
    return delivery.sealed_at_millis * kMicrosPerMilli;  // Sealed before the job asked for versions.
  }
  return (start_millis * kMicrosPerMilli) + delivery.number;
}

void add_constant(Share& share, const std::string& name, int64_t value) {
  share.schema.push_back({.name = name, .type = Type::bigint()});
  for (Batch& batch : share.batches) {
    const ColumnPtr& column = batch.columns.emplace_back(std::make_shared<Column>(Type::bigint()));
    std::ranges::fill(column->extend<int64_t>(batch.rows()), value);
  }
}

std::vector<size_t> find_key(const Schema& schema, const std::vector<std::string>& key) {
  std::vector<size_t> columns;
  for (const std::string& name : key) {
    const std::optional<size_t> column = find_field(schema, name);
    if (!column) {
      throw_failed(absl::StrCat("rows that waited from before an edit of the job lack column ", quote(name),
                                " of the PRIMARY KEY; run the job as it was until they are delivered"));
    }
    columns.push_back(*column);
  }
  std::ranges::sort(columns);
  return columns;
}

Batch with_columns(Batch batch, const std::vector<size_t>& columns) {
  batch.columns = pick(batch.columns, columns);
  return batch;
}

std::pair<Share, Share> last_changes(const Share& changes, const std::vector<size_t>& key) {
  Share rows{.token = changes.token + "-new", .schema = changes.schema};
  Share keys{.token = changes.token + "-deleted", .schema = pick(changes.schema, key)};
  absl::flat_hash_set<std::string> seen;
  Bytes text;
  for (size_t index = changes.batches.size(); index-- > 0;) {
    const Batch& batch = changes.batches[index];
    std::vector<uint32_t> kept;
    std::vector<uint32_t> deleted;
    for (auto row = static_cast<uint32_t>(batch.rows()); row-- > 0;) {
      text.clear();
      format_key(batch, key, row, text);
      if (seen.emplace(view(text)).second) {
        (batch.kinds[row] == RowKind::kDelete ? deleted : kept).push_back(row);
      }
    }
    rows.add_rows(batch, kept);
    keys.add_rows(with_columns(batch, key), deleted);
  }
  return {std::move(rows), std::move(keys)};
}

std::vector<Share> as_versions(const Share& changes, const std::vector<std::string>& key, const ChangeColumns& columns,
                               int64_t version) {
  auto [rows, deleted] = last_changes(changes, find_key(changes.schema, key));
  std::vector<Share> shares;
  for (Share* share : {&rows, &deleted}) {
    add_constant(*share, columns.version, version);
    add_constant(*share, columns.deleted, share == &deleted ? 1 : 0);
    if (!share->batches.empty()) {
      shares.push_back(std::move(*share));
    }
  }
  return shares;
}

bool has_deletes(const Share& changes) {
  return std::ranges::any_of(changes.batches,
                             [](const Batch& batch) { return std::ranges::contains(batch.kinds, RowKind::kDelete); });
}

}  // namespace millrace::clickhouse
