#include <arrow/io/file.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include <array>
#include <bit>
#include <map>

#include "connectors/filesystem/parquet/module/parts.h"
#include "core/calendar.h"
#include "core/decimal.h"

namespace millrace::files {
namespace {

using parquet::LogicalType;
using parquet::Repetition;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using Physical = parquet::Type;

// Of a second, as TIME is stored: 3, 6 or 9.
int time_digits(const Type& type) { return std::max(3, (type.precision() + 2) / 3 * 3); }

LogicalType::TimeUnit::unit unit_of(int digits) {
  return std::array{LogicalType::TimeUnit::MILLIS, LogicalType::TimeUnit::MICROS,
                    LogicalType::TimeUnit::NANOS}[(digits / 3) - 1];
}

int64_t nanos_per_unit(int digits) { return static_cast<int64_t>(kPowersOfTen[9 - digits]); }

int decimal_bytes(int precision) {
  int bytes = 1;
  while ((kPowersOfTen[precision] - 1) >> ((8 * bytes) - 1) != 0) {
    ++bytes;
  }
  return bytes;
}

// The types are those that Flink writes.
NodePtr leaf_node(const std::string& name, Repetition::type repetition, const Type& type, int int64_digits) {
  const auto node = [&](Physical::type physical, std::shared_ptr<const LogicalType> logical = LogicalType::None(),
                        int length = -1) {
    return parquet::schema::PrimitiveNode::Make(name, repetition, std::move(logical), physical, length);
  };
  switch (type.id()) {
    case TypeId::kBoolean:
      return node(Physical::BOOLEAN);
    case TypeId::kTinyInt:
    case TypeId::kSmallInt:
      return node(Physical::INT32, LogicalType::Int(static_cast<int>(8 * type.width()), true));
    case TypeId::kInt:
      return node(Physical::INT32);
    case TypeId::kBigInt:
      return node(Physical::INT64);
    case TypeId::kFloat:
      return node(Physical::FLOAT);
    case TypeId::kDouble:
      return node(Physical::DOUBLE);
    case TypeId::kDecimal:
      return node(Physical::FIXED_LEN_BYTE_ARRAY, LogicalType::Decimal(type.precision(), type.scale()),
                  decimal_bytes(type.precision()));
    case TypeId::kDate:
      return node(Physical::INT32, LogicalType::Date());
    case TypeId::kTime:
      return node(time_digits(type) == 3 ? Physical::INT32 : Physical::INT64,
                  LogicalType::Time(true, unit_of(time_digits(type))));
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return int64_digits == 0 ? node(Physical::INT96)
                               : node(Physical::INT64, LogicalType::Timestamp(type.id() == TypeId::kTimestampLtz,
                                                                              unit_of(int64_digits)));
    default:
      return node(Physical::BYTE_ARRAY, type.is_text() ? LogicalType::String() : LogicalType::None());
  }
}

// The levels of one leaf for a batch, and which of the leaf's rows have values.
struct Levels {
  PodVector<int16_t> definitions;
  PodVector<int16_t> repetitions;
  PodVector<uint32_t> rows;

  void find(const Column& top, std::span<const Step> path) {
    definitions.clear();
    repetitions.clear();
    rows.clear();
    for (uint32_t row = 0; row < top.size(); ++row) {
      add(top, row, path, 0, 0);
    }
  }

 private:
  void add(const Column& column, uint32_t row, std::span<const Step> path, int repetition, int depth) {
    const Step& step = path.front();
    if (column.is_null(row)) {
      end_entry(step.defined - 1, repetition);
    } else if (path.size() == 1) {
      rows.push_back(row);
      end_entry(step.defined, repetition);
    } else if (step.layout == Layout::kStruct) {
      add(column.child(path[1].child), row, path.subspan(1), repetition, depth);
    } else if (const uint32_t first = column.offsets()[row]; first == column.offsets()[row + 1]) {
      end_entry(step.defined, repetition);
    } else {
      for (uint32_t element = first; element < column.offsets()[row + 1]; ++element) {
        add(column.child(path[1].child), element, path.subspan(1), element == first ? repetition : depth + 1,
            depth + 1);
      }
    }
  }

  void end_entry(int definition, int repetition) {
    definitions.push_back(static_cast<int16_t>(definition));
    repetitions.push_back(static_cast<int16_t>(repetition));
  }
};

class Writer final : public ParquetWriter {
 public:
  Writer(const std::string& path, const Schema& schema, ParquetSettings settings, std::optional<TimeZone> zone)
      : failure_("cannot write " + path), settings_(std::move(settings)), zone_(std::move(zone)) {
    translate_errors(failure_, [&] {
      parquet::schema::NodeVector fields;
      for (const Field& field : schema) {
        fields.push_back(make_node(field.name, field.type, field.type.nullable(), fields.size(), 0));
      }
      PARQUET_ASSIGN_OR_THROW(stream_, arrow::io::FileOutputStream::Open(path));
      const NodePtr root = GroupNode::Make("flink_schema", Repetition::REQUIRED, fields);
      file_ = parquet::ParquetFileWriter::Open(stream_, std::static_pointer_cast<GroupNode>(root), properties());
    });
  }

  void write(const Batch& batch) override {
    translate_errors(failure_, [&] {
      if (group_ == nullptr || group_bytes_ >= settings_.row_group_bytes) {
        group_ = file_->AppendBufferedRowGroup();
        group_bytes_ = 0;
      }
      for (int leaf = 0; const Path& path : leaves_) {
        const Column* column = &batch.column(path[0].child);
        levels_.find(*column, path);
        for (const Step& step : std::span(path).subspan(1)) {
          column = &column->child(step.child);
        }
        write_leaf(*column, *group_->column(leaf++));
      }
      for (const ColumnPtr& column : batch.columns) {
        group_bytes_ += static_cast<int64_t>(column->byte_size());
      }
    });
  }

  void close() override {
    translate_errors(failure_, [&] {
      file_->Close();
      PARQUET_THROW_NOT_OK(stream_->Close());
    });
  }

 private:
  static constexpr int64_t kBytesOfAllDictionaries = int64_t{16} << 20;
  static constexpr int64_t kLeastDictionaryBytes = 4096;

  std::shared_ptr<parquet::WriterProperties> properties() const {
    using parquet::Compression;
    const std::map<std::string_view, Compression::type> codecs{{"UNCOMPRESSED", Compression::UNCOMPRESSED},
                                                               {"SNAPPY", Compression::SNAPPY},
                                                               {"GZIP", Compression::GZIP},
                                                               {"ZSTD", Compression::ZSTD},
                                                               {"LZ4", Compression::LZ4_HADOOP},
                                                               {"LZ4_RAW", Compression::LZ4},
                                                               {"BROTLI", Compression::BROTLI}};
    parquet::WriterProperties::Builder builder;
    builder.compression(codecs.at(settings_.compression))->data_pagesize(settings_.page_bytes)->enable_page_checksum();
    // Every column's dictionary is held at once, at several times its size, so many columns get smaller ones.
    builder.dictionary_pagesize_limit(std::clamp(kBytesOfAllDictionaries / std::max<int64_t>(std::ssize(leaves_), 1),
                                                 kLeastDictionaryBytes, parquet::DEFAULT_DICTIONARY_PAGE_SIZE_LIMIT));
    return (settings_.dictionary ? builder.enable_dictionary() : builder.disable_dictionary())->build();
  }

  // Parts of nested values are optional, but for a map's keys.
  NodePtr make_node(const std::string& name, const Type& type, bool optional, size_t child, int defined) {
    defined += optional ? 1 : 0;
    const Repetition::type repetition = optional ? Repetition::OPTIONAL : Repetition::REQUIRED;
    steps_.push_back({.child = child, .layout = type.layout(), .defined = static_cast<int16_t>(defined)});
    parquet::schema::NodeVector parts;
    NodePtr node;
    if (type.id() == TypeId::kRow) {
      for (const Field& field : type.fields()) {
        parts.push_back(make_node(field.name, field.type, true, parts.size(), defined));
      }
      node = GroupNode::Make(name, repetition, parts);
    } else if (type.id() == TypeId::kArray) {
      parts.push_back(make_node("element", type.child(0), true, 0, defined + 1));
      node = GroupNode::Make(name, repetition, {GroupNode::Make("list", Repetition::REPEATED, parts)},
                             LogicalType::List());
    } else if (type.layout() == Layout::kList) {
      parts.push_back(make_node("key", type.child(0), false, 0, defined + 1));
      parts.push_back(make_node("value", type.child(1), true, 1, defined + 1));
      node = GroupNode::Make(name, repetition, {GroupNode::Make("key_value", Repetition::REPEATED, parts)},
                             LogicalType::Map());
    } else {
      leaves_.push_back(steps_);
      node = leaf_node(name, repetition, type, settings_.int64_digits);
    }
    steps_.pop_back();
    return node;
  }

  template <typename Tag>
  void write_rows(parquet::ColumnWriter& writer, auto value_of_row) {
    PodVector<typename Tag::c_type> values;
    values.reserve(levels_.rows.size() + 1);
    std::ranges::transform(levels_.rows, values.extend(levels_.rows.size()), value_of_row);
    static_cast<parquet::TypedColumnWriter<Tag>&>(writer).WriteBatch(static_cast<int64_t>(levels_.definitions.size()),
                                                                     levels_.definitions.data(),
                                                                     levels_.repetitions.data(), values.data());
  }

  template <typename Tag, typename In>
  void write_numbers(const Column& leaf, parquet::ColumnWriter& writer) {
    write_rows<Tag>(writer, [in = leaf.values<In>()](uint32_t row) { return static_cast<Tag::c_type>(in[row]); });
  }

  void write_decimals(const Column& leaf, parquet::ColumnWriter& writer) {
    std::vector<UInt128> big_endian(leaf.size());
    write_rows<parquet::FLBAType>(writer, [&, unused = sizeof(Int128) - writer.descr()->type_length()](uint32_t row) {
      const auto value = static_cast<UInt128>(leaf.values<Int128>()[row]);
      big_endian[row] = (UInt128{std::byteswap(static_cast<uint64_t>(value))} << 64) |
                        std::byteswap(static_cast<uint64_t>(value >> 64));
      return parquet::FLBA(reinterpret_cast<const uint8_t*>(&big_endian[row]) + unused);
    });
  }

  void write_times(const Column& leaf, parquet::ColumnWriter& writer) {
    const auto count = [&, unit = nanos_per_unit(time_digits(leaf.type()))](uint32_t row) {
      return leaf.values<int64_t>()[row] / unit;
    };
    writer.type() == Physical::INT32 ? write_rows<parquet::Int32Type>(writer, count)
                                     : write_rows<parquet::Int64Type>(writer, count);
  }

  void write_timestamps(const Column& leaf, parquet::ColumnWriter& writer) {
    const std::span<const Timestamp> in = leaf.values<Timestamp>();
    const auto seconds_of = [&](uint32_t row) { return zone_ ? zone_->to_instant(in[row].seconds) : in[row].seconds; };
    if (settings_.int64_digits > 0) {
      const int64_t unit = nanos_per_unit(settings_.int64_digits);
      write_rows<parquet::Int64Type>(
          writer, [&](uint32_t row) { return (seconds_of(row) * (kNanosPerSecond / unit)) + (in[row].nanos / unit); });
      return;
    }
    write_rows<parquet::Int96Type>(writer, [&](uint32_t row) {
      const int64_t seconds = seconds_of(row);
      const int64_t nanos = (floor_mod(seconds, kSecondsPerDay) * kNanosPerSecond) + in[row].nanos;
      return parquet::Int96{{static_cast<uint32_t>(nanos), static_cast<uint32_t>(nanos >> 32),
                             static_cast<uint32_t>(floor_div(seconds, kSecondsPerDay) + kJulianDayOf1970)}};
    });
  }

  void write_leaf(const Column& leaf, parquet::ColumnWriter& writer) {
    switch (leaf.type().id()) {
      case TypeId::kBoolean:
        return write_numbers<parquet::BooleanType, uint8_t>(leaf, writer);
      case TypeId::kTinyInt:
        return write_numbers<parquet::Int32Type, int8_t>(leaf, writer);
      case TypeId::kSmallInt:
        return write_numbers<parquet::Int32Type, int16_t>(leaf, writer);
      case TypeId::kInt:
      case TypeId::kDate:
        return write_numbers<parquet::Int32Type, int32_t>(leaf, writer);
      case TypeId::kBigInt:
        return write_numbers<parquet::Int64Type, int64_t>(leaf, writer);
      case TypeId::kFloat:
        return write_numbers<parquet::FloatType, float>(leaf, writer);
      case TypeId::kDouble:
        return write_numbers<parquet::DoubleType, double>(leaf, writer);
      case TypeId::kDecimal:
        return write_decimals(leaf, writer);
      case TypeId::kTime:
        return write_times(leaf, writer);
      case TypeId::kTimestamp:
      case TypeId::kTimestampLtz:
        return write_timestamps(leaf, writer);
      default:
        return write_rows<parquet::ByteArrayType>(writer, [&](uint32_t row) {
          // The library takes a null pointer for no value at all.
          return parquet::ByteArray(leaf.bytes(row).empty() ? std::string_view("") : leaf.bytes(row));
        });
    }
  }

  std::string failure_;
  ParquetSettings settings_;
  std::optional<TimeZone> zone_;
  Path steps_;  // Down to the node that is being made.
  std::vector<Path> leaves_;
  std::shared_ptr<arrow::io::FileOutputStream> stream_;
  std::unique_ptr<parquet::ParquetFileWriter> file_;
  parquet::RowGroupWriter* group_ = nullptr;
  int64_t group_bytes_ = 0;
  Levels levels_;
};

}  // namespace

std::unique_ptr<ParquetWriter> create_parquet(const std::string& path, const Schema& schema,
                                              const ParquetSettings& settings, const std::optional<TimeZone>& zone) {
  return std::make_unique<Writer>(path, schema, settings, zone);
}

}  // namespace millrace::files
