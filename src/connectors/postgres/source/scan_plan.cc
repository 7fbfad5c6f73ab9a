#include "connectors/postgres/source/scan_plan.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "connectors/postgres/source/filters.h"
#include "core/format_value.h"
#include "core/text/percent_decode.h"

namespace millrace::postgres {
namespace {

constexpr std::string_view kDone = "done";

// A key that the script declares is not enforced, so only the table's own count.
const UniqueKey* find_resume_key(const Table& table) {
  const auto orders_every_row = [&](size_t index) {
    const TableColumn& column = table.columns[index];
    // An extension's type may sort by one rule and compare by another, when its operators are not on the search path.
    return column.not_null && column.type.kind != TypeKind::kOther;
  };
  const auto found = std::ranges::find_if(
      table.keys, [&](const UniqueKey& key) { return std::ranges::all_of(key.columns, orders_every_row); });
  return found == table.keys.end() || table.inherited ? nullptr : &*found;
}

}  // namespace

std::string ScanPosition::to_string() const {
  if (done) {
    return std::string(kDone);
  }
  std::string text = absl::StrCat(rows);
  for (const std::string& value : last_key) {
    absl::StrAppend(&text, ",", absl::StrReplaceAll(value, {{"%", "%25"}, {",", "%2C"}}));
  }
  return text;
}

ScanPosition ScanPosition::parse(std::string_view text) {
  ScanPosition position{.done = text == kDone};
  const std::vector<std::string_view> parts = absl::StrSplit(text, ',');
  if (!position.done && !absl::SimpleAtoi(parts[0], &position.rows)) {
    throw_failed(absl::StrCat("the stored position ", quote(text), " is not one of a table scan; run with --fresh"));
  }
  for (const std::string_view value : std::span(parts).subspan(1)) {
    position.last_key.push_back(percent_decode(value));
  }
  return position;
}

ScanPlan::ScanPlan(const SourceSpec& spec, const Table& table, const ServerInfo& server)
    : row_reader_(spec.table, spec.wanted, table, server), table_name_(table.describe()), table_sql_(table.sql()) {
  jdbc::FilterSql filters = translate_filters(spec, table, server);
  filters_ = std::move(filters.conditions);
  limit_ = filters.exact ? spec.limit : std::nullopt;
  if (const UniqueKey* key = find_resume_key(table)) {
    order_by(table, *key);
  }
}

void ScanPlan::order_by(const Table& table, const UniqueKey& key) {
  std::string bounds;
  for (const size_t index : key.columns) {
    const TableColumn& column = table.columns[index];
    const std::string_view comma = key_cells_.empty() ? "" : ", ";
    const std::string cast = absl::StrCat("::", column.type.cast);
    key_cells_.push_back(row_reader_.select(column));
    absl::StrAppend(&key_names_, comma, column.name);
    // A domain over an enum has no operators of its own.
    absl::StrAppend(&order_, comma, column_sql(column), column.type.kind == TypeKind::kEnum ? cast : "");
    absl::StrAppend(&bounds, comma, "$", key_cells_.size(), cast);
  }
  after_key_ = absl::StrCat("(", order_, ") > (", bounds, ")");
}

std::string ScanPlan::query(const ScanSplit& split) const {
  std::vector<std::string> conditions = filters_;
  if (!split.condition.empty()) {
    conditions.push_back(split.condition);
  }
  if (!split.position.last_key.empty()) {
    conditions.push_back(after_key_);
  }
  const std::vector<std::string>& columns = row_reader_.selected();
  return absl::StrCat("SELECT ", columns.empty() ? "1" : absl::StrJoin(columns, ", "), " FROM ", table_sql_, " t",
                      jdbc::where_clause(conditions), order_.empty() ? "" : " ORDER BY ", order_,
                      limit_ ? absl::StrCat(" LIMIT ", *limit_) : "");
}

std::vector<ScanSplit> make_splits(const Table& table, const std::optional<jdbc::ScanPartitions>& partitions) {
  if (!partitions) {
    return {{.name = table.describe()}};
  }
  const TableColumn& column = table.columns[table.column(partitions->column)];
  if (!is_number(column.type.kind) || column.type.is_array) {
    throw_failed(absl::StrCat("'scan.partition.column' must be a number, but ", quote(column.name), " of ",
                              table.describe(), " is ", column.type.name));
  }
  std::vector<ScanSplit> splits;
  for (const jdbc::ScanRange& range : partitions->ranges) {
    splits.push_back({.name = absl::StrCat(table.describe(), ", ", column.name, " ", range.first, " to ", range.last),
                      .condition = range.condition(column_sql(column))});
  }
  return splits;
}

}  // namespace millrace::postgres
