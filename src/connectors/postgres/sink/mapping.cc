#include "connectors/postgres/sink/mapping.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "connectors/postgres/sql_text.h"
#include "core/format_value.h"

namespace millrace::postgres {
namespace {

// Under another encoding the bytes that we send are not those that are counted, so the server judges.
bool counts_bytes(const ServerInfo& server) {
  return server.encoding == "SQL_ASCII" ||
         (server.encoding == "UTF8" && (server.product == Product::kDws || server.oracle_mode));
}

MappedColumn map_column(const RowShape& shape, size_t field, const TableColumn& stored, const Target& target) {
  const Field& declared = shape.schema[field];
  if (stored.generated) {
    throw_failed(absl::StrCat("column ", stored.name, " of table ", target.table.describe(),
                              " is generated and cannot be written; leave it out of the INSERT's column list"));
  }
  const bool is_key = std::ranges::contains(shape.key, field);
  const bool not_null = is_key || (stored.not_null && !target.may_rewrite_rows());
  std::optional<ValueWriter> writer = make_value_writer(declared.type, stored.type,
                                                        {.zone = shape.zone,
                                                         .lengths_in_bytes = counts_bytes(target.server),
                                                         .refuses_empty_text = not_null && target.server.oracle_mode,
                                                         .reads_leniently = !target.server.is_postgres(),
                                                         .empty_is_null = target.server.oracle_mode});
  if (!writer) {
    throw_failed(absl::StrCat("column ", declared.name, ": ", declared.type.to_string(), " cannot be written to the ",
                              stored.type.name, " of table ", target.table.describe(),
                              "; declare the column with a type that matches"));
  }
  return {.field = field,
          .declared = declared,
          .stored = stored,
          .writer = std::move(*writer),
          .is_key = is_key,
          .refuses_null = is_key || (not_null && !shape.ignore_nulls)};
}

void require_index(const MappedColumns& columns, const Table& table) {
  const bool can_have_one = table.kind != 'v' && table.kind != 'f';
  if (can_have_one && find_index(columns, table) == nullptr) {
    const std::string names = absl::StrJoin(key_columns(columns), ", ", [](std::string* out, const auto& column) {
      *out += quote_identifier(column.stored.name);
    });
    throw_failed(absl::StrCat("table ", table.describe(),
                              " has no primary key or unique index on exactly the declared ", "PRIMARY KEY (", names,
                              "). Run CREATE UNIQUE INDEX ON ", table.sql(), " (", names,
                              "), or declare the table's own key, or none to append"));
  }
}

// An upsert may leave out such a column, as long as it only meets rows that exist.
void require_values(const std::vector<bool>& written, const Table& table) {
  for (size_t i = 0; i < written.size(); ++i) {
    if (const TableColumn& column = table.columns[i]; !written[i] && column.not_null && !column.has_default) {
      throw_failed(absl::StrCat("column ", column.name, " of table ", table.describe(),
                                " is NOT NULL and has no default, but the job does not write it"));
    }
  }
}

std::string explain(const MappedColumn& column, const Column& values, size_t row, std::string_view problem) {
  return absl::StrCat(show_value(values, row), " does not fit ", column.stored.type.name, problem.empty() ? "" : ": ",
                      problem);
}

}  // namespace

MappedColumns map_columns(const RowShape& shape, const Target& target) {
  const Table& table = target.table;
  MappedColumns columns;
  std::vector<bool> written(table.columns.size());
  for (const size_t field : shape.written) {
    const size_t index = table.column(shape.schema[field].name);
    if (written[index]) {
      throw_failed(absl::StrCat("two of the job's columns mean column ", table.columns[index].name, " of table ",
                                table.describe()));
    }
    written[index] = true;
    columns.push_back(map_column(shape, field, table.columns[index], target));
  }
  if (!shape.key.empty()) {
    require_index(columns, table);
  } else if (!target.may_rewrite_rows()) {
    require_values(written, table);
  }
  return columns;
}

MappedColumns key_columns(const MappedColumns& columns) {
  MappedColumns key;
  std::ranges::copy_if(columns, std::back_inserter(key), &MappedColumn::is_key);
  return key;
}

const UniqueKey* find_index(const MappedColumns& columns, const Table& table) {
  std::vector<size_t> wanted;
  for (const MappedColumn& column : columns) {
    if (column.is_key) {
      wanted.push_back(table.column(column.stored.name));
    }
  }
  const UniqueKey* found = nullptr;
  for (const UniqueKey& index : table.keys) {
    if (std::ranges::is_permutation(index.columns, wanted) && (found == nullptr || found->deferrable)) {
      found = &index;
    }
  }
  return found;
}

void check_rows(const MappedColumns& columns, const Batch& batch, RowErrors& errors) {
  Bytes text;
  for (const MappedColumn& column : columns) {
    const Column& values = batch.column(column.field);
    if (column.writer.always_fits && !(column.refuses_null && values.has_nulls())) {
      continue;
    }
    for (size_t row = 0; row < batch.rows(); ++row) {
      if (!column.is_key && batch.kinds[row] == RowKind::kDelete) {
        continue;
      }
      text.clear();
      Problem problem = kFits;
      if (!values.is_null(row)) {
        problem = column.writer.write(values, row, text);
      } else if (column.refuses_null) {
        problem = column.is_key ? "the column is part of the key" : "the column is NOT NULL";
      }
      if (problem != kFits) [[unlikely]] {
        errors.push_back({.origin = batch.origins[row],
                          .column = column.declared.name,
                          .reason = explain(column, values, row, problem)});
      }
    }
  }
}

}  // namespace millrace::postgres
