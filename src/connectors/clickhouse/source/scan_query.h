#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "connectors/clickhouse/source/readable_table.h"
#include "connectors/clickhouse/source/select_stream.h"
#include "connectors/table.h"

namespace millrace::clickhouse {

// How far the scan of one range has come.
struct ScanPosition {
  int64_t rows = 0;
  std::vector<std::string> key;  // Of the last row, as literals. Empty before the first row, or without a key.
  int64_t ties = 0;              // How many of the rows have that key.

  std::string to_string() const;
  static ScanPosition parse(std::string_view text);
};

// The query of a scan, and how to go on with it from a position.
//
// ClickHouse's keys are not unique. So rows are ordered by the key, which the server has them sorted by anyway, and
// then by all that is selected. Rows that still tie are equal, and a key with a count names a place in that order.
//
// Threads: one at a time; each reader has a copy.
class ScanQuery {
 public:
  ScanQuery(ReadableTable table, const SourceSpec& spec);

  // Orders the rows by the table's sorting key, or else by the declared primary key, if either will do.
  void find_key(Client& client, const Table& stored, const TableSpec& declared, const std::stop_token& stop);
  void size_blocks(Client& client, const Table& stored, const std::stop_token& stop);

  const ReadableTable& table() const { return table_; }
  // The wanted columns, then others.
  const Schema& schema() const { return schema_; }
  // Such as "day, id". Empty if the scan has no key, and cannot be resumed.
  std::string key_text() const;
  // What decides the rows that share a key, and their order.
  std::string fingerprint() const;

  // Its answer starts with the `ties` rows of the position. `range` is a condition, or empty.
  std::string sql(const std::string& range, const ScanPosition& from) const;

  // The position after the first `rows` rows of a block that follows `before`.
  ScanPosition advance(const ScanPosition& before, const Block& block, size_t rows) const;
  // How many rows at the start of a block have this key.
  size_t count_leading(const Block& block, const std::vector<std::string>& key) const;
  // Such as "day = 2024-03-05, id = 17".
  std::string describe_key(const Block& block, size_t row) const;

 private:
  void add_keys(Client& client, const std::vector<std::string>& expressions, const std::stop_token& stop);
  std::vector<std::string> key_at(const Block& block, size_t row) const;
  std::string from_key_on(const std::vector<std::string>& key) const;

  ReadableTable table_;
  Schema schema_;
  std::vector<std::string> selected_;
  size_t first_key_ = 0;
  std::vector<Comparand> keys_;
  std::vector<std::string> conditions_;
  std::optional<int64_t> limit_;
};

}  // namespace millrace::clickhouse
