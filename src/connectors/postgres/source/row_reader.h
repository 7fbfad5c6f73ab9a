#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/postgres/catalog.h"
#include "connectors/postgres/source/value_reader.h"
#include "connectors/table.h"
#include "core/batch.h"

namespace millrace::postgres {

// Reads some of a job's columns from the rows of a query on a table.
//
// Threads: one at a time; copies are independent.
class RowReader {
 public:
  // `fields` index the spec's columns. Throws if the table lacks one, or has it in a type that cannot be read as it.
  RowReader(const TableSpec& spec, std::span<const size_t> fields, const Table& table, const ServerInfo& server);

  // The place of one of the table's columns in the query's rows. Adds it to the query if need be.
  size_t select(const TableColumn& column);
  // The query's columns, which may be none. The table is called t.
  const std::vector<std::string>& selected() const { return selected_; }

  // Appends a value to each of `out`, which has a column per field. If one does not fit it gives the column and reason
  // of the error, and leaves the row half written.
  std::optional<RowError> read(std::span<const Cell> cells, std::span<const ColumnPtr> out) const;

 private:
  struct Output {
    Field field;
    size_t cell = 0;
    ValueReader reader;
  };

  std::vector<std::string> selected_;
  std::vector<Output> outputs_;
};

// t."name"
std::string column_sql(const TableColumn& column);

// The table's column for one of the job's. Throws unless it can be read in the declared type.
const TableColumn& readable_column(const Table& table, const Field& field);

}  // namespace millrace::postgres
