#include "connectors/filesystem/sink/row_layout.h"

#include <algorithm>
#include <climits>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "connectors/filesystem/parquet/parquet.h"
#include "core/format_value.h"
#include "core/row_codec.h"

namespace millrace::files {
namespace {

// As Hive and Flink do.
std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c) || std::string_view("\"#%'*/:=?\\{}[]^").contains(c)) {
      absl::StrAppend(&escaped, "%", absl::AsciiStrToUpper(absl::StrCat(absl::Hex(c, absl::kZeroPad2))));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

// As Java's toString() spells it.
std::string partition_text(const Column& column, size_t row) {
  static const TimeZone kUtc;
  Bytes bytes;
  const TypeId id = column.type().id();
  if (id == TypeId::kTimestamp) {
    format_timestamp(column.values<Timestamp>()[row], 9, bytes);
    std::ranges::replace(bytes, ' ', 'T');
  } else if (id == TypeId::kTime) {
    format_time(column.values<int64_t>()[row], 9, bytes);
  } else {
    format_value(column, row, kUtc, bytes);
    return id == TypeId::kBoolean ? absl::AsciiStrToLower(view(bytes)) : std::string(view(bytes));
  }
  std::string text(view(bytes));
  for (const std::string_view zeros : {"000", "000", ".000", ":00"}) {
    if (!text.ends_with(zeros)) {
      break;
    }
    text.resize(text.size() - zeros.size());
  }
  return text;
}

std::vector<const Column*> pointers(const Batch& batch) {
  std::vector<const Column*> columns(batch.columns.size());
  std::ranges::transform(batch.columns, columns.begin(), &ColumnPtr::get);
  return columns;
}

std::vector<ColumnPtr> columns_at(const Batch& batch, std::span<const size_t> indexes) {
  std::vector<ColumnPtr> columns;
  for (const size_t index : indexes) {
    columns.push_back(batch.columns[index]);
  }
  return columns;
}

// Parquet is slow to write a few rows at a time. Their origins are left out, since it refuses none of them.
// Returns whether `out` is full.
bool gather(const Batch& from, std::span<const uint32_t> rows, Batch& out) {
  size_t bytes = 0;
  for (size_t i = 0; i < out.columns.size(); ++i) {
    out.columns[i]->append_rows(from.column(i), rows);
    bytes += out.column(i).byte_size();
  }
  for (const uint32_t row : rows) {
    out.finish_row({.offset = static_cast<int64_t>(out.rows())}, from.kinds[row]);
  }
  return out.rows() >= kBatchRecords || bytes >= kBatchBytes;
}

}  // namespace

RowLayout::RowLayout(const Schema& schema, const std::vector<std::string>& partitioned_by, std::string null_name,
                     const ConnectorRegistry::ChosenFormat& format)
    : schema_(schema), null_name_(std::move(null_name)) {
  for (const std::string& name : partitioned_by) {
    const std::optional<size_t> index = find_field(schema, name);
    if (!index) {
      throw_failed(absl::StrCat("the rows in the outbox lack the partition column ", name,
                                "; deliver them with the old script"));
    }
    if (const Type& type = schema[*index].type; type.id() >= TypeId::kTimestampLtz || type.is_binary()) {
      throw_invalid(absl::StrCat("column ", name, " has the type ", type.to_string(),
                                 ", which a partition folder's name cannot hold"));
    }
    partition_columns_.push_back(*index);
  }
  for (size_t index = 0; index < schema.size(); ++index) {
    if (!std::ranges::contains(partition_columns_, index)) {
      stored_columns_.push_back(index);
      stored_.push_back(schema[index]);
    }
  }
  if (stored_.empty()) {
    throw_invalid("every column is in PARTITIONED BY, so the files would hold nothing");
  }
  if (format.format == &parquet_format()) {
    parquet_ = parquet_settings(format.options, stored_);
    put_parquet_frame(stored_, parquet_, first_frame_);
  } else if (format.format->make_encoder == nullptr) {
    throw_unsupported(absl::StrCat("writing the format '", format.format->name, "'"));
  } else {
    encoder_ = format.format->make_encoder(format.options, stored_);
  }
}

std::string RowLayout::folder_for(std::string_view name, const Column& column, size_t row) const {
  const std::string value = column.is_null(row) ? "" : partition_text(column, row);
  const std::string folder = absl::StrCat(escape(name), "=", escape(value.empty() ? null_name_ : value), "/");
  return folder.starts_with('.') ? "%2E" + folder.substr(1) : folder;
}

std::string RowLayout::path_for(const Batch& batch, size_t row) const {
  std::string path;
  for (const size_t index : partition_columns_) {
    path += folder_for(schema_[index].name, batch.column(index), row);
  }
  return path;
}

Batch RowLayout::stored_columns(const Batch& batch) const {
  Batch stored = batch;
  stored.columns = columns_at(batch, stored_columns_);
  return stored;
}

void RowLayout::encode(const Batch& rows, RowErrors& errors) {
  lines_.clear();
  encoder_->encode_changes(pointers(rows), rows.kinds, rows.origins, lines_, errors);
  for (size_t row = 0; errors.empty() && row < lines_.size(); ++row) {
    if (lines_.is_null(row)) {
      errors.push_back({rows.origins[row], stored_[0].name, "a line of a file cannot be NULL"});
    }
  }
}

void RowLayout::check(const Batch& batch, RowErrors& errors) {
  for (const size_t index : partition_columns_) {
    const Column& column = batch.column(index);
    const std::string& name = schema_[index].name;
    for (size_t row = 0; column.type().is_text() && row < batch.rows(); ++row) {
      const bool may_be_long = 3 * (name.size() + column.bytes(row).size()) >= NAME_MAX;
      if (may_be_long && folder_for(name, column, row).size() > NAME_MAX + 1) {
        errors.push_back(
            {batch.origins[row], name, quote(column.bytes(row)) + " makes a folder's name longer than 255 bytes"});
      }
    }
  }
  const Batch stored = stored_columns(batch);
  for (size_t index = 0; !encoder_ && index < stored_.size(); ++index) {
    check_parquet_column(stored_[index].name, stored.column(index), stored.origins, parquet_, errors);
  }
  // A raw record is its one column's value, so it may be NULL.
  if (encoder_ &&
      (encoder_->most_bytes(pointers(stored)) == SIZE_MAX || (stored_.size() == 1 && stored.column(0).has_nulls()))) {
    RowErrors refused;
    encode(stored, refused);
    errors.insert(errors.end(), refused.begin(), refused.end());
  }
}

void RowLayout::add_records(const Batch& rows) {
  if (!encoder_) {
    put_batch_frame(rows, records_.data());
    records_.finish_bytes();
    return;
  }
  RowErrors errors;
  encode(rows, errors);
  if (!errors.empty()) {
    throw RowRefused(describe(errors[0], rows), errors[0]);
  }
  for (size_t row = 0; row < lines_.size(); ++row) {
    append_padded(records_.data(), lines_.bytes(row));
    records_.data().push_back('\n');
    records_.finish_bytes();
  }
}

// A folder's name is spelled once for each distinct value.
RowLayout::Partitions RowLayout::sort_into_partitions(std::span<const Batch> batches) const {
  Partitions partitions;
  absl::flat_hash_map<std::string, Partition*> by_key;
  EncodedRows keys;
  for (uint32_t index = 0; index < batches.size(); ++index) {
    const Batch& batch = batches[index];
    keys.encode(columns_at(batch, partition_columns_), batch.rows());
    Partition* partition = nullptr;
    for (uint32_t row = 0; row < batch.rows(); ++row) {
      if (row == 0 || keys[row] != keys[row - 1]) {
        Partition*& known = by_key[keys[row]];
        partition = known = known != nullptr ? known : &partitions[path_for(batch, row)];
        if (partition->runs.empty() || partition->runs.back().batch != index) {
          partition->runs.push_back({.batch = index});
        }
      }
      partition->rows.push_back(row);
      ++partition->runs.back().rows;
    }
  }
  return partitions;
}

// One partition is encoded at a time, so many of them cost only their lists of rows.
void RowLayout::append(std::span<const Batch> batches, Stage& stage) {
  std::vector<Batch> stored;
  for (const Batch& batch : batches) {
    stored.push_back(stored_columns(batch));
  }
  Batch chosen(stored_);
  records_.clear();
  for (const auto& [path, partition] : sort_into_partitions(batches)) {
    std::span<const uint32_t> left = partition.rows;
    for (const Partition::Run& run : partition.runs) {
      const Batch& from = stored[run.batch];
      const std::span<const uint32_t> rows = left.first(run.rows);
      left = left.subspan(run.rows);
      if (rows.size() == from.rows() && chosen.rows() == 0) {
        add_records(from);
      } else if (encoder_) {
        chosen.assign_rows(from, rows);
        add_records(chosen);
        chosen.clear();
      } else if (gather(from, rows, chosen) || left.empty()) {
        add_records(chosen);
        chosen.clear();
      }
      if (records_.data().size() >= kBatchBytes || left.empty()) {
        stage.append(path, records_, view(first_frame_));
        records_.clear();
      }
    }
  }
}

}  // namespace millrace::files
