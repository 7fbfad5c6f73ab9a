#pragma once

#include <stop_token>
#include <string>
#include <unordered_map>
#include <vector>

#include "connectors/clickhouse/catalog.h"
#include "connectors/clickhouse/source/comparand.h"

namespace millrace::clickhouse {

// A table on a server, as it is for queries at one moment.
class ReadableTable {
 public:
  // Asks the server. Throws if the table is missing, or if the URL names a setting that the server lacks.
  ReadableTable(Client& client, const Location& location, const TimeZone& zone, const std::stop_token& stop);

  void read_columns_again(Client& client, const std::stop_token& stop);
  // Asks for fewer rows per block if the table's first rows are wide.
  void fit_blocks_to(const std::vector<std::string>& selected, Client& client, const std::stop_token& stop);

  const TableName& name() const { return name_; }
  const WriterContext& context() const { return context_; }
  const std::string& version() const { return server_.version; }

  // What to select for each field. Throws if the table has no such column, or one that cannot be read as that type.
  std::vector<std::string> expressions(const Schema& fields) const;
  Comparand comparand(const Field& field) const;
  // Throws if the table stores no such column.
  ColumnType type_of(const std::string& column) const;

  // Adds what must stand at the end of each query.
  std::string complete(std::string_view select) const;
  // The settings to send with a query.
  Settings settings_for(std::string_view sql) const;
  size_t max_query_bytes() const { return limit("max_query_size"); }
  size_t max_query_elements() const { return limit("max_ast_elements"); }

 private:
  std::string expression(const Field& field) const;
  std::string value_of(std::string_view setting) const;
  size_t limit(std::string_view setting) const;
  void choose_settings();

  TableName name_;
  Server server_;
  Settings settings_;
  bool sizes_blocks_ = false;  // Unless the URL does, or the user may not.
  WriterContext context_;
  std::unordered_map<std::string, TableColumn> columns_;
};

}  // namespace millrace::clickhouse
