#include "connectors/filesystem/sink/row_layout.h"

#include <algorithm>
#include <climits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "connectors/filesystem/parquet/parquet.h"
#include "core/compare.h"
#include "core/format_value.h"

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

Batch RowLayout::stored_columns(const Batch& batch) const {
  Batch stored = batch;
  stored.columns.clear();
  for (const size_t index : stored_columns_) {
    stored.columns.push_back(batch.columns[index]);
  }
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

// One partition is encoded at a time, so many of them cost only their lists of rows.
void RowLayout::append(std::span<const Batch> batches, Stage& stage) {
  std::map<std::string, std::map<size_t, std::vector<uint32_t>>> partitions;
  std::vector<Batch> stored;
  for (const Batch& batch : batches) {
    std::vector<uint32_t>* rows = nullptr;
    for (uint32_t row = 0; row < batch.rows(); ++row) {
      const auto changes = [&](size_t index) {
        return compare_values(batch.column(index), row, batch.column(index), row - 1) != 0;
      };
      if (rows == nullptr || std::ranges::any_of(partition_columns_, changes)) {
        std::string path;
        for (const size_t index : partition_columns_) {
          path += folder_for(schema_[index].name, batch.column(index), row);
        }
        rows = &partitions[path][stored.size()];
      }
      rows->push_back(row);
    }
    stored.push_back(stored_columns(batch));
  }
  Batch chosen(stored_);
  records_.clear();
  for (const auto& [path, rows_by_batch] : partitions) {
    for (const auto& [index, rows] : rows_by_batch) {
      const bool whole = rows.size() == stored[index].rows();
      if (!whole) {
        chosen.assign_rows(stored[index], rows);
      }
      add_records(whole ? stored[index] : chosen);
      if (records_.data().size() >= kBatchBytes || index == rows_by_batch.rbegin()->first) {
        stage.append(path, records_, view(first_frame_));
        records_.clear();
      }
    }
  }
}

}  // namespace millrace::files
