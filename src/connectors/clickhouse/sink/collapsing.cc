#include "connectors/clickhouse/sink/collapsing.h"

#include <algorithm>
#include <utility>

#include "connectors/clickhouse/source/table_lookup.h"

namespace millrace::clickhouse {

Collapser::Collapser(Location location, TimeZone zone, std::vector<std::string> key)
    : location_(std::move(location)), key_(std::move(key)), spec_{.table = {.zone = std::move(zone)}} {
  location_.url.settings.erase("use_query_cache");  // An earlier answer would cancel the wrong rows.
}

void Collapser::prepare(const Schema& schema, const std::vector<bool>& absent, const ChangeColumns& columns,
                        const std::stop_token& stop) {
  Schema all = schema;
  for (const std::string& name : {columns.version, columns.sign}) {
    if (!name.empty()) {
      all.push_back({.name = name, .type = Type::bigint()});
    }
  }
  std::vector<size_t> wanted;
  for (size_t column = 0; column < all.size(); ++column) {
    if (column >= absent.size() || !absent[column]) {
      wanted.push_back(column);
    }
  }
  if (reader_ && all == spec_.table.columns && wanted == spec_.wanted) {
    return;
  }
  reader_.reset();
  spec_.table.columns = std::move(all);
  spec_.keys = find_key(schema, key_);
  spec_.wanted = std::move(wanted);
  reader_ = make_merged_reader(spec_, location_);
  reader_->send(Batch(key_schema(spec_)), stop);
}

std::vector<Share> Collapser::as_signed_rows(const Share& changes, const std::vector<bool>& absent,
                                             const ChangeColumns& columns, int64_t version,
                                             const std::stop_token& stop) {
  prepare(changes.schema, absent, columns, stop);
  auto [rows, deleted] = last_changes(changes, spec_.keys);
  Batch keys(key_schema(spec_));
  for (const Batch& batch : rows.batches) {
    keys.append(with_columns(batch, spec_.keys));
  }
  for (const Batch& batch : deleted.batches) {
    keys.append(batch);
  }

  Share all{.token = changes.token, .schema = spec_.table.columns};
  reader_->send(keys, stop);
  for (Batch found(batch_schema(spec_)); reader_->receive(found, stop); found = Batch(batch_schema(spec_))) {
    all.batches.push_back(cancel(found, keys));
  }
  if (!columns.version.empty()) {
    add_constant(rows, columns.version, version);
  }
  add_constant(rows, columns.sign, 1);
  all.batches.append_range(rows.batches);
  return all.batches.empty() ? std::vector<Share>() : std::vector{std::move(all)};
}

// The rows have no source of their own, so a message about one names the first of `cause`.
Batch Collapser::cancel(const Batch& found, const Batch& cause) const {
  Batch rows(spec_.table.columns);
  for (const ColumnPtr& column : rows.columns) {
    column->append_nulls(found.rows());
  }
  for (size_t i = 0; i + 1 < spec_.wanted.size(); ++i) {
    rows.columns[spec_.wanted[i]] = found.columns[spec_.keys.size() + i];
  }
  Column& signs = *rows.columns.back();
  signs.clear();
  for (const int64_t sign : found.columns.back()->values<int64_t>()) {
    signs.append(-sign);
    rows.finish_row(cause.origins[0]);
  }
  rows.split_labels = cause.split_labels;
  return rows;
}

}  // namespace millrace::clickhouse
