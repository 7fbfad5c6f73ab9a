#include "connectors/postgres/sink/transfer.h"

#include <xxhash.h>

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "connectors/postgres/sink/escape.h"
#include "connectors/postgres/sink/statements.h"

namespace millrace::postgres {
namespace {

// GaussDB's answer for the rest of a session, once one of its nodes has restarted.
constexpr std::string_view kInvalidTemporaryTables = "42P18";

// Runs `work`, and adds to a refusal the column that its context names. `mention` is how the context would.
void naming_column(const MappedColumns& columns, const std::function<std::string(size_t index)>& mention,
                   const std::function<void()>& work) {
  try {
    work();
  } catch (const ServerError& error) {
    Diagnostics diagnostics = error.diagnostics();
    for (size_t i = 0; i < columns.size() && diagnostics.column.empty(); ++i) {
      if ((diagnostics.context + " ").contains(mention(i))) {
        diagnostics.column = columns[i].stored.name;
      }
    }
    throw ServerError(std::move(diagnostics));
  }
}

bool append_lines(const MappedColumns& columns, const Batch& batch, Bytes& out) {
  bool fits = true;
  for (size_t row = 0; row < batch.rows(); ++row) {
    for (const MappedColumn& column : columns) {
      fits &= write_field(column.writer, batch.column(column.field), row, out) == kFits;
      out.push_back('\t');
    }
    out.back() = '\n';
  }
  return fits;
}

int64_t copy(Connection& connection, const std::string& sql, const MappedColumns& columns, const BatchStream& next) {
  constexpr size_t kPieceBytes = size_t{64} << 10;
  Bytes text;
  bool fits = true;
  bool ended = false;
  const int64_t rows = connection.copy_in(sql, [&] {
    text.clear();
    while (fits && !ended && text.size() < kPieceBytes) {
      const Batch* batch = next();
      ended = batch == nullptr;
      fits = ended || append_lines(columns, *batch, text);
    }
    return fits ? view(text) : std::string_view();
  });
  if (!fits) {
    throw UnfitRows();
  }
  return rows;
}

// The table lasts for the session, since GaussDB cannot drop it on commit, and is named after its columns.
void through_staging(Connection& connection, const MappedColumns& columns, const BatchStream& next,
                     const std::function<void(const Chunk&)>& use) {
  std::string definition;
  for (const MappedColumn& column : columns) {
    absl::StrAppend(&definition, definition.empty() ? "" : ", ", source_name(column), " ", column.stored.type.cast);
  }
  const std::string stage =
      absl::StrCat("millrace_stage_", absl::Hex(XXH3_64bits(definition.data(), definition.size())));
  connection.execute(
      absl::StrCat("CREATE TEMPORARY TABLE IF NOT EXISTS ", stage, " (", definition, ") ON COMMIT DELETE ROWS"));
  connection.execute("DELETE FROM " + stage);
  Chunk chunk{.source = source_sql(columns, [&](size_t i) { return source_name(columns[i]); }, " FROM " + stage)};
  naming_column(
      columns, [&](size_t i) { return absl::StrCat(", column ", source_name(columns[i]), ": "); },
      [&] { chunk.rows = copy(connection, absl::StrCat("COPY ", stage, " FROM STDIN"), columns, next); });
  use(chunk);
}

// Arrays do not nest, and those of boxes have another delimiter: both go as text.
std::string unnest_sql(const ColumnType& type, size_t index) {
  const bool as_text = type.is_array || type.cast.contains("box");
  return absl::StrCat("unnest($", index + 1, "::", as_text ? "text" : type.cast, "[])");
}

size_t append_elements(const MappedColumn& column, const Batch& batch, Bytes& out) {
  const size_t start = out.size();
  for (size_t row = 0; row < batch.rows(); ++row) {
    out.push_back(out.empty() ? '{' : ',');
    if (write_element(column.writer, batch.column(column.field), row, out) != kFits) {
      throw UnfitRows();
    }
  }
  return out.size() - start;
}

void through_arrays(const MappedColumns& columns, const BatchStream& next, size_t chunk_bytes,
                    const std::function<void(const Chunk&)>& use) {
  const std::string source = source_sql(columns, [&](size_t i) { return unnest_sql(columns[i].stored.type, i); }, "");
  std::vector<Bytes> arrays(columns.size());
  for (const Batch* batch = next(); batch != nullptr;) {
    Chunk chunk{.source = source};
    for (size_t bytes = 0; batch != nullptr && bytes < chunk_bytes; batch = next()) {
      for (size_t i = 0; i < columns.size(); ++i) {
        bytes += append_elements(columns[i], *batch, arrays[i]);
      }
      chunk.rows += static_cast<int64_t>(batch->rows());
    }
    for (Bytes& array : arrays) {
      chunk.parameters.emplace_back(absl::StrCat(array.empty() ? "{" : view(array), "}"));
      array.clear();
    }
    naming_column(columns, [](size_t i) { return absl::StrCat("parameter $", i + 1, " "); }, [&] { use(chunk); });
  }
}

}  // namespace

void copy_rows(Connection& connection, const Table& table, const MappedColumns& columns, const BatchStream& next) {
  naming_column(
      columns, [&](size_t i) { return absl::StrCat(", column ", columns[i].stored.name, ": "); },
      [&] { copy(connection, copy_sql(table, columns), columns, next); });
}

void for_each_chunk(Connection& connection, const MappedColumns& columns, const BatchStream& next, size_t chunk_bytes,
                    const std::function<void(const Chunk&)>& use) {
  if (connection.server().is_postgres()) {
    through_arrays(columns, next, chunk_bytes, use);
    return;
  }
  try {
    through_staging(connection, columns, next, use);
  } catch (const ServerError& error) {
    if (error.sqlstate() != kInvalidTemporaryTables) {
      throw;
    }
    connection.close();
    throw_outage(error.what());
  }
}

}  // namespace millrace::postgres
