#include "connectors/postgres/source/row_reader.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "connectors/postgres/sql_text.h"
#include "core/format_value.h"

namespace millrace::postgres {
namespace {

[[gnu::cold]] RowError misfit(const Field& field, Cell cell) {
  const std::string value = cell.data == nullptr ? "NULL" : quote({cell.data, cell.size});
  return {.column = field.name, .reason = absl::StrCat(value, " does not fit ", field.type.to_string())};
}

}  // namespace

std::string column_sql(const TableColumn& column) { return absl::StrCat("t.", quote_identifier(column.name)); }

const TableColumn& readable_column(const Table& table, const Field& field) {
  const TableColumn& column = table.columns[table.column(field.name)];
  if (!ValueReader::can_read(column.type, field.type)) {
    throw_failed(absl::StrCat("the column ", quote(column.name), " of ", table.describe(), " is ", column.type.name,
                              ", which cannot be read as ", field.type.to_string(),
                              "; declare a matching type, or STRING for its text"));
  }
  return column;
}

RowReader::RowReader(const TableSpec& spec, std::span<const size_t> fields, const Table& table,
                     const ServerInfo& server) {
  for (const size_t index : fields) {
    const Field& field = spec.columns[index];
    const TableColumn& column = readable_column(table, field);
    const ValueReader reader(column.type, field.type, spec.zone, server);
    outputs_.push_back({.field = field, .cell = select(column), .reader = reader});
  }
}

size_t RowReader::select(const TableColumn& column) {
  const std::string sql = column_sql(column);
  const size_t place = std::ranges::find(selected_, sql) - selected_.begin();
  if (place == selected_.size()) {
    selected_.push_back(sql);
  }
  return place;
}

std::optional<RowError> RowReader::read(std::span<const Cell> cells, std::span<const ColumnPtr> out) const {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    const Cell cell = cells[output.cell];
    if (cell.data == nullptr && output.field.type.nullable()) {
      out[i]->append_null();
    } else if (cell.data == nullptr || !output.reader.read({cell.data, cell.size}, *out[i])) [[unlikely]] {
      return misfit(output.field, cell);
    }
  }
  return std::nullopt;
}

}  // namespace millrace::postgres
