#include "connectors/filesystem/parquet/parquet.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/log.h"
#include "core/system/file.h"
#include "core/system/modules.h"
#include "state/wire.h"

namespace millrace::files {
namespace {

constexpr Option kUtc{.key = "utc-timezone",
                      .type = OptionType::kBoolean,
                      .fallback = "false",
                      .doc = "Stores timestamps as they are. Otherwise they are shifted from the process's time zone."};
constexpr Option kInt64{.key = "write.int64.timestamp",
                        .type = OptionType::kBoolean,
                        .fallback = "false",
                        .doc = "Writes timestamps as INT64 in place of INT96."};
constexpr Option kUnit{.key = "timestamp.time.unit",
                       .type = OptionType::kChoice,
                       .fallback = "micros",
                       .choices = "millis|micros|nanos",
                       .doc = "The unit of the INT64 timestamps that are written."};
constexpr Option kCompression{.key = "compression",
                              .type = OptionType::kChoice,
                              .fallback = "SNAPPY",
                              .choices = "UNCOMPRESSED|SNAPPY|GZIP|ZSTD|LZ4|LZ4_RAW|BROTLI",
                              .doc = "How pages are written."};
constexpr Option kBlockSize{.key = "block.size",
                            .type = OptionType::kSize,
                            .fallback = "128MB",
                            .min = 1,
                            .doc = "The size of a row group, before encoding."};
constexpr Option kPageSize{.key = "page.size",
                           .type = OptionType::kSize,
                           .fallback = "1MB",
                           .min = 1,
                           .max = 1 << 30,
                           .doc = "The size of a page."};
constexpr Option kDictionary{.key = "enable.dictionary",
                             .type = OptionType::kBoolean,
                             .fallback = "true",
                             .doc = "Writes repeated values through a dictionary."};

// These tune the Java library, and change no value.
constexpr Option unused(std::string_view key, OptionType type) {
  return {.key = key, .type = type, .doc = "Has no effect."};
}

constexpr std::array kOptions{kUtc,
                              kInt64,
                              kUnit,
                              kCompression,
                              kBlockSize,
                              kPageSize,
                              kDictionary,
                              unused("batch-size", OptionType::kInteger),
                              unused("dictionary.page.size", OptionType::kSize),
                              unused("validation", OptionType::kBoolean),
                              unused("writer.max-padding", OptionType::kSize),
                              unused("writer.version", OptionType::kString)};

constexpr int64_t kDigestBytes = 65536;
// The years 1678 to 2261, which 64 bits of nanoseconds hold in any time zone.
constexpr int64_t kMostNanosSeconds = (INT64_MAX / kNanosPerSecond) - kSecondsPerDay;

[[noreturn]] void refuse_records() {
  throw_invalid("the format 'parquet' describes whole files, so only the connector 'filesystem' can use it");
}

bool has_part(const Type& type, const auto& test) {
  return test(type) ||
         std::ranges::any_of(type.fields(), [&](const Field& field) { return has_part(field.type, test); });
}

void check_types(const Schema& schema) {
  const auto lacking = [](const Type& type) {
    return type.id() == TypeId::kNull || type.id() == TypeId::kIntervalYearMonth ||
           type.id() == TypeId::kIntervalDayTime || (type.id() == TypeId::kRow && type.fields().empty());
  };
  for (const Field& field : schema) {
    if (has_part(field.type, lacking)) {
      throw_invalid(absl::StrCat("column ", field.name, " has the type ", field.type.to_string(),
                                 ", which the format 'parquet' cannot hold"));
    }
  }
}

bool has_keys(const Type& type) { return type.id() == TypeId::kMap || type.id() == TypeId::kMultiset; }

// Empty if Parquet can hold these rows.
std::string_view find_problem(const Column& column, size_t begin, size_t end, bool nanos) {
  const auto too_far = [](Timestamp value) { return std::abs(value.seconds) > kMostNanosSeconds; };
  if (nanos && column.type().is_timestamp() &&
      std::ranges::any_of(column.values<Timestamp>().subspan(begin, end - begin), too_far)) {
    return "INT64 nanoseconds hold only the years 1678 to 2261; set 'parquet.timestamp.time.unit' = 'micros'";
  }
  if (column.type().layout() == Layout::kList) {
    begin = column.offsets()[begin];
    end = column.offsets()[end];
  }
  if (has_keys(column.type()) &&
      std::ranges::contains(std::span(column.child(0).nulls()).subspan(begin, end - begin), 1)) {
    return "Parquet cannot hold NULL as a map's key";
  }
  std::string_view problem;
  for (size_t child = 0; child < column.child_count() && problem.empty(); ++child) {
    problem = find_problem(column.child(child), begin, end, nanos);
  }
  return problem;
}

// The file's end holds its footer, which describes every row group.
uint64_t digest_of(const ListedFile& file) {
  std::string end(std::min(file.size, kDigestBytes), '\0');
  File(file.path, O_RDONLY).read_at(file.size - end.size(), end);
  return checksum(end);
}

class ParquetCursor final : public Cursor {
 public:
  ParquetCursor(const ListedFile& file, const FilePosition& from, const DecodeColumns& columns, bool utc)
      : columns_(columns),
        position_{.offset = from.offset,
                  .digest = digest_of(file),
                  .size = file.size,
                  .modified_nanos = modified_nanos(file)},
        reader_(parquet_module().open(file.path, columns, timestamp_zone(utc))) {
    if (from.offset > 0 && from.digest != position_.digest) {
      throw_failed(absl::StrCat("file ", file.path, " has changed since ", from.offset,
                                " of its rows were read; put the old file back, or run with --fresh to read "
                                "everything again"));
    }
    reader_->skip(from.offset);
  }

  const std::vector<std::string>& missing() const { return reader_->missing(); }

  bool read(Batch& out, DecodeReport& report) override {
    std::vector<Misfit> misfits;
    rows_ = reader_->read(out.columns, misfits);
    for (uint32_t row = 0; row < rows_; ++row) {
      out.finish_row({.record = row, .offset = position_.offset + row + 1});
    }
    for (size_t column = 0; column < out.columns.size(); ++column) {
      for (size_t row = 0; !field(column).type.nullable() && row < rows_; ++row) {
        if (out.column(column).is_null(row)) {
          misfits.push_back({.column = column, .row = row, .reason = "it is NULL, but the column is NOT NULL"});
        }
      }
    }
    if (!misfits.empty()) {
      leave_out(misfits, out, report);
    }
    return rows_ > 0;
  }

  FilePosition take(std::optional<uint32_t> stop_at) override {
    position_.lines = position_.offset += stop_at.value_or(rows_);
    position_.ended = position_.offset >= reader_->rows();
    return position_;
  }

  std::string_view unit() const override { return "row"; }

 private:
  const Field& field(size_t column) const { return columns_.all[columns_.wanted[column]]; }

  void leave_out(std::vector<Misfit>& misfits, Batch& out, DecodeReport& report) const {
    std::ranges::stable_sort(misfits, {}, &Misfit::row);
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < rows_; ++row) {
      const auto misfit = std::ranges::lower_bound(misfits, row, {}, &Misfit::row);
      if (misfit != misfits.end() && misfit->row == row) {
        report.errors.push_back({out.origins[row], field(misfit->column).name, misfit->reason});
      } else {
        kept.push_back(row);
      }
    }
    Batch all = out;
    for (ColumnPtr& column : all.columns) {
      column = std::make_shared<Column>(*column);
    }
    out.assign_rows(all, kept);
  }

  const DecodeColumns& columns_;
  FilePosition position_;
  std::unique_ptr<ParquetReader> reader_;
  uint32_t rows_ = 0;  // Of the last read.
};

}  // namespace

const Format& parquet_format() {
  static constexpr Format kParquet{
      .name = "parquet",
      .options = kOptions,
      .prepare_decoder = [](const Options&, const DecodeColumns&) -> DecoderFactory { refuse_records(); },
      .make_encoder = [](const Options&, const Schema&) -> std::unique_ptr<Encoder> { refuse_records(); }};
  return kParquet;
}

CursorFactory prepare_parquet_cursors(const Options& options, const DecodeColumns& columns) {
  check_types(columns.all);
  return [&columns, utc = options.boolean(kUtc)]() -> OpenCursor {
    return [&columns, utc, warned = std::make_shared<std::set<std::string>>()](const ListedFile& file,
                                                                               const FilePosition& from) {
      auto cursor = std::make_unique<ParquetCursor>(file, from, columns, utc);
      for (const std::string& name : cursor->missing()) {
        if (warned->insert(name).second) {
          log_warning(absl::StrCat("file ", file.path, " has no column ", name, ", which reads as NULL"));
        }
      }
      return cursor;
    };
  };
}

ParquetSettings parquet_settings(const Options& options, const Schema& schema) {
  check_types(schema);
  const std::string unit = options.text(kUnit);
  const int finer_digits = unit == "nanos" ? 9 : 6;
  const int digits = unit == "millis" ? 3 : finer_digits;
  return {.utc = options.boolean(kUtc),
          .compression = options.text(kCompression),
          .int64_digits = options.boolean(kInt64) ? digits : 0,
          .row_group_bytes = options.number(kBlockSize),
          .page_bytes = options.number(kPageSize),
          .dictionary = options.boolean(kDictionary)};
}

void check_parquet_column(const std::string& name, const Column& column, std::span<const Origin> origins,
                          const ParquetSettings& settings, RowErrors& errors) {
  const bool nanos = settings.int64_digits == 9;
  if (find_problem(column, 0, column.size(), nanos).empty()) {
    return;
  }
  for (size_t row = 0; row < column.size(); ++row) {
    if (const std::string_view problem = find_problem(column, row, row + 1, nanos); !problem.empty()) {
      errors.push_back({origins[row], name, std::string(problem)});
    }
  }
}

const ParquetModule& parquet_module() {
  static const auto* const kModule = static_cast<const ParquetModule*>(load_module("parquet", "Parquet"));
  return *kModule;
}

std::optional<TimeZone> timestamp_zone(bool utc) { return utc ? std::nullopt : std::optional(TimeZone::local()); }

}  // namespace millrace::files
