#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connectors/clickhouse/catalog.h"
#include "connectors/clickhouse/native/column_writer.h"
#include "core/batch.h"

namespace millrace::clickhouse {

// A table's columns at one moment.
struct TableLayout {
  TableName name;
  TableColumns columns;
  TypeTraits traits;

  bool operator==(const TableLayout&) const = default;
};

// Turns batches into one Native block for one layout of a table.
//
// Threads: one at a time.
class BlockEncoder {
 public:
  // `absent` marks the columns that the INSERT gave no values for, which are all NULL. They are sent only to Nullable
  // columns, so that others get their default. Throws if a column has no place in the table.
  BlockEncoder(const Schema& schema, const std::vector<bool>& absent, const TableLayout& layout, const TimeZone& zone);

  // Such as "INSERT INTO `t` (`a`, `b`) FORMAT Native".
  const std::string& statement() const { return statement_; }

  // Adds an error for each row that encode() would refuse, in the order of the rows.
  // If there is a `key`, only its columns count in a deleted row.
  void check(const Batch& batch, RowErrors& errors, std::span<const size_t> key = {});
  // If a value does not fit, describes the first such row; the body must then not be sent.
  [[nodiscard]] std::optional<std::string> encode(std::span<const Batch> batches, RequestBody& body);

 private:
  struct Output {
    size_t source = 0;
    std::string source_name;
    std::string name;
    std::string type;
    std::unique_ptr<ColumnWriter> writer;
  };
  class Matcher;

  std::vector<Output> outputs_;
  std::string statement_;
  RequestBody discarded_{false};
};

}  // namespace millrace::clickhouse
