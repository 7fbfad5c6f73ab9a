#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/jdbc/scan_partitions.h"
#include "connectors/postgres/source/row_reader.h"

namespace millrace::postgres {

// How far one split has been read. Its text is part of the state format: "done", or the count of rows followed by
// each value of the last row's key, separated by commas.
struct ScanPosition {
  bool done = false;
  int64_t rows = 0;
  std::vector<std::string> last_key;  // Empty at the start, and without a key.

  std::string to_string() const;
  static ScanPosition parse(std::string_view text);
};

// A part of the table that one query reads.
struct ScanSplit {
  std::string name;
  std::string condition;  // Empty for the whole table.
  ScanPosition position;
};

// The queries of a scan.
//
// With a key, rows come in its order, so a query for the keys after the last one goes on exactly where another ended.
class ScanPlan {
 public:
  ScanPlan(const SourceSpec& spec, const Table& table, const ServerInfo& server);

  const RowReader& row_reader() const { return row_reader_; }
  size_t width() const { return std::max<size_t>(row_reader_.selected().size(), 1); }
  // Where a row has the key's values; empty without a key.
  const std::vector<size_t>& key_cells() const { return key_cells_; }
  // Such as "id" or "region, day".
  const std::string& key_names() const { return key_names_; }
  const std::string& table_name() const { return table_name_; }

  // For the rows after the split's position. The values of its last key are the parameters.
  std::string query(const ScanSplit& split) const;

 private:
  void order_by(const Table& table, const UniqueKey& key);

  RowReader row_reader_;
  std::string table_name_;
  std::string table_sql_;
  std::vector<std::string> filters_;
  std::optional<int64_t> limit_;
  std::vector<size_t> key_cells_;
  std::string key_names_;
  std::string order_;
  std::string after_key_;
};

std::vector<ScanSplit> make_splits(const Table& table, const std::optional<jdbc::ScanPartitions>& partitions);

}  // namespace millrace::postgres
