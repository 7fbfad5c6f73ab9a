#include "connectors/postgres/sink/table_writer.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "connectors/postgres/sink/statements.h"

namespace millrace::postgres {
namespace {

constexpr size_t kChunkBytes = size_t{4} << 20;

// Whether values that differ in the job also do in the table. They need not under rounding, padding or a collation.
bool keeps_values_apart(const MappedColumn& column) {
  const Type& from = column.declared.type;
  switch (column.stored.type.is_array ? TypeKind::kOther : column.stored.type.kind) {
    case TypeKind::kInt1:
    case TypeKind::kSignedInt1:
    case TypeKind::kInt2:
    case TypeKind::kInt4:
    case TypeKind::kInt8:
      return from.is_integer();
    case TypeKind::kText:
    case TypeKind::kVarchar:
    case TypeKind::kNvarchar:
      return column.stored.exact_equality;
    case TypeKind::kDate:
      return from.id() == TypeId::kDate;
    default:
      return false;
  }
}

MergedChanges::Winner winner_for(const WriteConfig& config) {
  if (config.on_conflict == OnConflict::kIgnore) {
    return MergedChanges::Winner::kFirstRow;
  }
  return config.ignore_nulls ? MergedChanges::Winner::kLastValues : MergedChanges::Winner::kLastRow;
}

size_t byte_size(const Batch& batch) {
  size_t bytes = 0;
  for (const ColumnPtr& column : batch.columns) {
    bytes += column->byte_size();
  }
  return bytes;
}

}  // namespace

TableWriter::TableWriter(Connection& connection, const Target& target, const RowShape& shape, const WriteConfig& config)
    : connection_(connection),
      target_(target),
      shape_(shape),
      config_(config),
      columns_(map_columns(shape, target)),
      key_(key_columns(columns_)) {}

void TableWriter::rehearse() {
  const std::string source = source_sql(columns_, [](size_t) { return "NULL"; }, "");
  const Table& table = target_.table;
  const auto explain = [&](const std::string& sql) { connection_.query("EXPLAIN " + sql); };
  if (key_.empty()) {
    explain(insert_sql(table, columns_, source));
  } else if (upserts_in_one_statement()) {
    explain(upsert_sql(table, columns_, config_, source));
  } else {
    explain(insert_missing_sql(table, columns_, source));
    if (const std::string update = update_sql(table, columns_, config_, source); !update.empty()) {
      explain(update);
    }
  }
}

void TableWriter::write(std::span<const Batch> batches) {
  if (key_.empty()) {
    append(batches);
  } else {
    apply(MergedChanges(batches, shape_.key, winner_for(config_)));
  }
}

void TableWriter::append(std::span<const Batch> batches) {
  size_t taken = 0;
  const BatchStream next = [&] { return taken < batches.size() ? &batches[taken++] : nullptr; };
  if (config_.mode != WriteMode::kInsert && target_.takes_copy()) {
    copy_rows(connection_, target_.table, columns_, next);
    return;
  }
  for_each_chunk(connection_, columns_, next, kChunkBytes, [&](const Chunk& chunk) {
    connection_.execute(insert_sql(target_.table, columns_, chunk.source), chunk.parameters);
  });
}

// Each key has at most a delete and then an upsert, so all deletes can go first.
void TableWriter::apply(const MergedChanges& merged) {
  require_distinct_keys(merged);
  const bool undoes_delete = upsert_undoes_delete();
  Changes deletes;
  // A new row gets the default for an ignored NULL, so rows are grouped by the columns that their INSERT leaves out.
  std::map<std::vector<bool>, Changes> upserts;
  std::vector<bool> left_out(config_.ignore_nulls ? columns_.size() : 0);
  for (uint32_t index = 0; index < merged.changes().size(); ++index) {
    const MergedChanges::Change& change = merged.changes()[index];
    if (change.deletes && !(change.upserts && undoes_delete)) {
      deletes.push_back(index);
    }
    if (change.upserts) {
      for (size_t i = 0; i < left_out.size(); ++i) {
        left_out[i] = columns_[i].stored.has_default && merged.is_null(change, columns_[i].field);
      }
      upserts[left_out].push_back(index);
    }
  }
  if (!deletes.empty()) {
    for_each_chunk(connection_, key_, stream(merged, deletes), kChunkBytes, [&](const Chunk& chunk) {
      connection_.execute(delete_sql(target_.table, key_, chunk.source), chunk.parameters);
    });
  }
  for (const auto& [omitted, changes] : upserts) {
    MappedColumns inserted;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (omitted.empty() || !omitted[i]) {
        inserted.push_back(columns_[i]);
      }
    }
    upsert(merged, changes, inserted);
  }
}

// Merging has lost the order of two keys that are one to the table.
void TableWriter::require_distinct_keys(const MergedChanges& merged) {
  if (merged.changes().size() < 2 || std::ranges::all_of(key_, keeps_values_apart)) {
    return;
  }
  Changes all(merged.changes().size());
  std::ranges::iota(all, 0);
  for_each_chunk(connection_, key_, stream(merged, all), SIZE_MAX, [&](const Chunk& chunk) {
    if (!connection_.query(find_equal_keys_sql(target_.table, key_, chunk.source), chunk.parameters).empty()) {
      throw UnfitRows();
    }
  });
}

void TableWriter::upsert(const MergedChanges& merged, const Changes& changes, const MappedColumns& inserted) {
  const bool in_one_statement = upserts_in_one_statement();
  for_each_chunk(connection_, columns_, stream(merged, changes), kChunkBytes, [&](const Chunk& chunk) {
    if (in_one_statement) {
      connection_.execute(upsert_sql(target_.table, columns_, config_, chunk.source), chunk.parameters);
    } else {
      update_then_insert(chunk, inserted);
    }
  });
}

void TableWriter::update_then_insert(const Chunk& chunk, const MappedColumns& inserted) {
  const std::string update = update_sql(target_.table, columns_, config_, chunk.source);
  const std::string insert = insert_missing_sql(target_.table, inserted, chunk.source);
  if (target_.may_rewrite_rows() && !update.empty()) {
    update_once_then_insert(chunk, update, insert);
    return;
  }
  int64_t touched = update.empty() ? 0 : connection_.execute(update, chunk.parameters);
  if (touched < chunk.rows || target_.table.inherited || target_.has_rules) {
    touched += connection_.execute(insert, chunk.parameters);
  }
  if (touched < chunk.rows && !update.empty()) {
    connection_.execute(update, chunk.parameters);  // Another writer has added some of the keys in between.
  }
}

// A trigger or rule may skip rows, so too few touched rows need not mean another writer, and it must not see a row
// twice. The keys are counted instead, and if some have come from elsewhere, both statements are undone and run again.
void TableWriter::update_once_then_insert(const Chunk& chunk, const std::string& update, const std::string& insert) {
  const auto count_present = [&] {
    return std::stoll(connection_.query(count_present_sql(target_.table, key_, chunk.source), chunk.parameters)
                          .at(0)
                          .at(0)
                          .value_or("0"));
  };
  connection_.execute("SAVEPOINT millrace_upsert");
  for (int64_t earlier = -1;;) {
    const int64_t present = count_present();
    const int64_t updated = connection_.execute(update, chunk.parameters);
    const int64_t added = connection_.execute(insert, chunk.parameters);
    // If undoing took the extra keys away, they were a trigger's own.
    if (updated + added >= chunk.rows || present == earlier || count_present() <= present + added) {
      break;
    }
    earlier = present;
    connection_.execute("ROLLBACK TO SAVEPOINT millrace_upsert");
  }
  connection_.execute("RELEASE SAVEPOINT millrace_upsert");
}

// ON CONFLICT tests the row that it would insert even if it then updates, so that row must be complete.
bool TableWriter::upserts_in_one_statement() const {
  const Table& table = target_.table;
  const auto is_required = [](const TableColumn& column) { return column.not_null && !column.has_default; };
  const bool complete = std::ranges::count_if(table.columns, is_required) ==
                        std::ranges::count_if(columns_, is_required, &MappedColumn::stored);
  const UniqueKey* index = find_index(key_, table);
  return target_.server.is_postgres(90'500) && complete && !config_.ignore_nulls && !target_.has_rules &&
         !table.inherited && index != nullptr && !index->deferrable;
}

// Whether an upsert leaves nothing of the stored row, so that a delete before it can be spared.
bool TableWriter::upsert_undoes_delete() const {
  return winner_for(config_) == MergedChanges::Winner::kLastRow && columns_.size() == target_.table.columns.size() &&
         std::ranges::all_of(key_, keeps_values_apart);
}

BatchStream TableWriter::stream(const MergedChanges& merged, const Changes& changes) const {
  return [&merged, &changes, batch = Batch(shape_.schema), taken = size_t{0}]() mutable -> const Batch* {
    constexpr size_t kRowsBetweenSizings = 16;
    batch.clear();
    while (taken < changes.size() && batch.rows() < kBatchRecords &&
           (batch.rows() % kRowsBetweenSizings != 0 || byte_size(batch) < kBatchBytes)) {
      merged.append_to(merged.changes()[changes[taken++]], batch);
    }
    return batch.rows() > 0 ? &batch : nullptr;
  };
}

}  // namespace millrace::postgres
