#include "planner/catalog/table_edits.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "core/text/suggest.h"

namespace millrace {
namespace {

using Merge = sql::Like::Merge;
using ColumnKind = sql::ColumnDefinition::Kind;
using Columns = std::vector<sql::ColumnDefinition>;

[[noreturn]] void reject_clash(std::string_view what, std::string_view choice, SourceSpan span) {
  throw_invalid(absl::StrCat("the table after LIKE also has ", what, "; write LIKE ... (", choice, ")"), span);
}

Merge merge_of(ColumnKind kind, const sql::Like& like) {
  if (kind == ColumnKind::kPhysical) {
    return Merge::kIncluding;
  }
  return kind == ColumnKind::kComputed ? like.generated : like.metadata;
}

// An overwritten column keeps its place. Any other repeated name is left for check_table() to report.
Columns merge_columns(Columns own, const Columns& source, const sql::Like& like) {
  Columns merged;
  std::map<std::string, size_t> positions;
  for (const sql::ColumnDefinition& column : source) {
    if (merge_of(column.kind, like) != Merge::kExcluding) {
      positions[column.name.text] = merged.size();
      merged.push_back(column);
    }
  }
  for (sql::ColumnDefinition& column : own) {
    const auto old = positions.extract(column.name.text);
    if (old.empty() || column.kind == ColumnKind::kPhysical || merged[old.mapped()].kind != column.kind) {
      merged.push_back(std::move(column));
    } else if (merge_of(column.kind, like) == Merge::kOverwriting) {
      merged[old.mapped()] = std::move(column);
    } else {
      reject_clash(absl::StrCat("the column '", column.name.text, "'"),
                   column.kind == ColumnKind::kComputed ? "OVERWRITING GENERATED" : "OVERWRITING METADATA",
                   column.name.span);
    }
  }
  return merged;
}

void merge_names(sql::Names& own, const sql::Names& source, Merge merge, std::string_view what,
                 std::string_view choice) {
  if (merge == Merge::kExcluding || source.empty()) {
    return;
  }
  if (!own.empty()) {
    reject_clash(what, choice, own[0].span);
  }
  own = source;
}

void merge_options(RawOptions& own, const RawOptions& source, Merge merge) {
  if (merge == Merge::kIncluding) {
    std::set<std::string> keys;
    for (const RawOption& option : source) {
      keys.insert(option.key);
    }
    for (const RawOption& option : own) {
      if (keys.contains(option.key)) {
        reject_clash(absl::StrCat("the option ", quote(option.key)), "OVERWRITING OPTIONS", option.key_span);
      }
    }
  }
  if (merge != Merge::kExcluding) {
    own.insert(own.begin(), source.begin(), source.end());
  }
}

Columns::iterator find_column(Columns& columns, const sql::Name& name) {
  const auto found = std::ranges::find_if(columns, [&](const auto& column) { return column.name.text == name.text; });
  if (found == columns.end()) {
    std::vector<std::string> names;
    for (const sql::ColumnDefinition& column : columns) {
      names.push_back(column.name.text);
    }
    throw_invalid(absl::StrCat("unknown column '", name.text, "'", did_you_mean(name.text, names)), name.span);
  }
  return found;
}

void require_presence(bool present, bool wanted, std::string_view what, SourceSpan span) {
  if (present != wanted) {
    throw_invalid(absl::StrCat("the table ", present ? "already has a " : "has no ", what), span);
  }
}

// ADD, or MODIFY if `replacing`.
void put_elements(sql::TableElements& table, const sql::TableElements& changes, bool replacing) {
  for (const sql::ColumnDefinition& column : changes.columns) {
    auto place = replacing ? table.columns.erase(find_column(table.columns, column.name)) : table.columns.end();
    if (column.first) {
      place = table.columns.begin();
    } else if (column.after) {
      place = find_column(table.columns, *column.after) + 1;
    }
    table.columns.insert(place, column);
  }
  if (!changes.primary_key.empty()) {
    require_presence(!table.primary_key.empty(), replacing, "primary key", changes.primary_key[0].span);
    table.primary_key = changes.primary_key;
    table.primary_key_name = changes.primary_key_name;
  }
  if (changes.watermark) {
    require_presence(table.watermark.has_value(), replacing, "watermark", changes.watermark->column.span);
    table.watermark = changes.watermark;
  }
}

void rename_column(sql::TableElements& table, const sql::Name& from, const sql::Name& to) {
  find_column(table.columns, from)->name = to;
  for (sql::Name& key : table.primary_key) {
    if (key.text == from.text) {
      key = to;
    }
  }
}

}  // namespace

TableDefinition merge_like(TableDefinition own, const TableDefinition& source, const sql::Like& like) {
  sql::TableElements& elements = own.elements;
  elements.columns = merge_columns(std::move(elements.columns), source.elements.columns, like);
  if (elements.primary_key.empty()) {
    elements.primary_key_name = source.elements.primary_key_name;
  }
  merge_names(elements.primary_key, source.elements.primary_key, like.constraints, "a primary key",
              "EXCLUDING CONSTRAINTS");
  merge_names(own.partitioned_by, source.partitioned_by, like.partitions, "partitions", "EXCLUDING PARTITIONS");
  merge_options(own.options, source.options, like.options);
  if (like.watermarks != Merge::kExcluding && !elements.watermark) {
    elements.watermark = source.elements.watermark;
  } else if (like.watermarks == Merge::kIncluding && elements.watermark && source.elements.watermark) {
    reject_clash("a watermark", "OVERWRITING WATERMARKS", elements.watermark->column.span);
  }
  return own;
}

TableDefinition merge_query(TableDefinition own, const Schema& selected, const sql::Names& order) {
  Columns from_query;
  std::map<std::string, size_t> positions;
  for (const Field& field : selected) {
    positions.emplace(field.name, from_query.size());
    from_query.push_back({.name = {.text = field.name, .span = own.span}, .type = field.type});
  }
  Columns merged;
  for (sql::ColumnDefinition& column : own.elements.columns) {
    const auto same = positions.extract(column.name.text);
    (same.empty() ? merged.emplace_back() : from_query[same.mapped()]) = std::move(column);
  }
  for (const sql::Name& key : own.elements.primary_key) {
    if (const auto found = positions.find(key.text);
        found != positions.end() && selected[found->second].type.nullable()) {
      throw_invalid(
          absl::StrCat("the query's column '", key.text, "' may be NULL; declare it with a type to make it a key"),
          key.span);
    }
  }
  if (order.empty()) {
    merged.append_range(from_query);
  } else if (order.size() != selected.size()) {
    throw_invalid(absl::StrCat("this list must name all of the query's ", count_of(selected.size(), "column")),
                  order[0].span);
  }
  for (const sql::Name& name : order) {
    const auto position = positions.find(name.text);
    merged.push_back(position != positions.end() ? from_query[position->second] : *find_column(from_query, name));
  }
  own.elements.columns = std::move(merged);
  return own;
}

TableDefinition alter_table(TableDefinition table, const sql::AlterTable& statement) {
  using Kind = sql::AlterTable::Kind;
  sql::TableElements& elements = table.elements;
  const SourceSpan span = statement.target.path.span;
  switch (statement.kind) {
    case Kind::kAdd:
    case Kind::kModify:
      put_elements(elements, statement.elements, statement.kind == Kind::kModify);
      break;
    case Kind::kDropColumns:
      for (const sql::Name& name : statement.names) {
        elements.columns.erase(find_column(elements.columns, name));
      }
      break;
    case Kind::kDropPrimaryKey:
      require_presence(!elements.primary_key.empty(), true, "primary key", span);
      if (!statement.names.empty() && statement.names[0].text != elements.primary_key_name) {
        throw_invalid(absl::StrCat("the table has no constraint '", statement.names[0].text,
                                   "'; its primary key is called '", elements.primary_key_name, "'"),
                      statement.names[0].span);
      }
      elements.primary_key.clear();
      break;
    case Kind::kDropWatermark:
      require_presence(elements.watermark.has_value(), true, "watermark", span);
      elements.watermark.reset();
      break;
    case Kind::kRenameColumn:
      rename_column(elements, statement.names[0], statement.names[1]);
      break;
    case Kind::kSetOptions:
      table.options.append_range(statement.options);
      break;
    case Kind::kResetOptions:
      for (const sql::Name& key : statement.names) {
        std::erase_if(table.options, [&](const RawOption& option) { return option.key == key.text; });
      }
      break;
  }
  return table;
}

}  // namespace millrace
