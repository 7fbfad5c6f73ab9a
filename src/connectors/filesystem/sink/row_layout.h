#pragma once

#include "connectors/filesystem/sink/stage.h"
#include "connectors/registry.h"

namespace millrace::files {

// Turns rows of one schema into partition folders and the records of their files.
//
// Threads: one at a time.
class RowLayout final : public RowChecker {
 public:
  // Throws for columns that the folders or the format cannot hold.
  RowLayout(const Schema& schema, const std::vector<std::string>& partitioned_by, std::string null_name,
            const ConnectorRegistry::ChosenFormat& format);

  void check(const Batch& batch, RowErrors& errors) override;
  void append(std::span<const Batch> batches, Stage& stage);
  // Such as "day=2024-03-15/". No value can make it more than one folder.
  std::string folder_for(std::string_view name, const Column& column, size_t row) const;

 private:
  // A partition's rows: first some of one batch, then some of a later one.
  struct Partition {
    struct Run {
      uint32_t batch = 0;
      uint32_t rows = 0;
    };
    std::vector<Run> runs;
    std::vector<uint32_t> rows;
  };
  using Partitions = std::map<std::string, Partition>;  // By path.

  std::string path_for(const Batch& batch, size_t row) const;
  Partitions sort_into_partitions(std::span<const Batch> batches) const;
  void encode(const Batch& rows, RowErrors& errors);
  void add_records(const Batch& rows);
  Batch stored_columns(const Batch& batch) const;

  Schema schema_;
  std::vector<size_t> partition_columns_;
  std::vector<size_t> stored_columns_;
  Schema stored_;
  std::string null_name_;
  std::unique_ptr<Encoder> encoder_;  // Null for Parquet.
  ParquetSettings parquet_;
  Bytes first_frame_;
  Column lines_{Type::bytes()};
  Column records_{Type::bytes()};
};

}  // namespace millrace::files
