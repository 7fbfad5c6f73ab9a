#include "formats/cdc/cdc_formats.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/text/regex.h"
#include "formats/avro/avro_formats.h"
#include "formats/cdc/change_decoder.h"
#include "formats/cdc/change_encoder.h"
#include "formats/json/json_decoder.h"
#include "formats/json/json_format.h"
#include "formats/json/options.h"

namespace millrace {
namespace cdc {
namespace {

constexpr Option kSchemaInclude{.key = "schema-include",
                                .type = OptionType::kBoolean,
                                .fallback = "false",
                                .use = OptionUse::kData,
                                .doc = "Whether each message has a `schema` and a `payload`. For reading only."};
constexpr Option kDatabases{.key = "database.include",
                            .use = OptionUse::kData,
                            .doc = "Reads only messages whose whole `database` matches this regular expression."};
constexpr Option kTables{.key = "table.include",
                         .use = OptionUse::kData,
                         .doc = "Reads only messages whose whole `table` matches this regular expression."};

template <typename... More>
constexpr auto json_options_and(More... more) {
  return std::array{more...,
                    json::kIgnoreParseErrors,
                    json::kTimestampStandard,
                    json::kNullKeyMode,
                    json::kNullKeyLiteral,
                    json::kPlainDecimals,
                    json::kIgnoreNullFields};
}

// Leaves out other tables' messages before their rows are read, since those need not fit the columns.
class TableFilter final : public Decoder {
 public:
  using Patterns = std::array<std::optional<WholeMatch>, 2>;  // For the database and the table.

  TableFilter(Patterns patterns, std::unique_ptr<Decoder> next)
      : patterns_(std::move(patterns)), next_(std::move(next)) {}

  // A record whose names cannot be read goes on, to be reported.
  void decode(std::span<const Record> records, Batch& out, DecodeReport& report) override {
    DecodeReport ignored;
    names_.clear();
    name_decoder_.decode(records, names_, ignored);
    kept_.clear();
    size_t row = 0;
    for (const Record& record : records) {
      const size_t first = row;
      bool matched = false;
      for (; row < names_.rows() && names_.origins[row].record == record.origin.record; ++row) {
        matched = matched || (matches(0, row) && matches(1, row));
      }
      if (matched || row == first) {
        kept_.push_back(record);
      }
    }
    next_->decode(kept_, out, report);
  }

 private:
  bool matches(size_t column, size_t row) const {
    const std::optional<WholeMatch>& pattern = patterns_[column];
    return !pattern || (*pattern)(names_.column(column).bytes(row));
  }

  Patterns patterns_;
  std::unique_ptr<Decoder> next_;
  DecodeColumns columns_{.all = {{"database", Type::string()}, {"table", Type::string()}}, .wanted = {0, 1}};
  json::JsonDecoder name_decoder_{columns_, {}};
  Batch names_{columns_.all};
  PodVector<Record> kept_;
};

std::optional<WholeMatch> read_pattern(const Options& options, const Option& option) {
  if (!options.has(option)) {
    return std::nullopt;
  }
  auto pattern = WholeMatch::compile(options.text(option));
  if (!pattern) {
    options.reject(option, absl::StrCat("is not a regular expression: ", pattern.error()));
  }
  return *std::move(pattern);
}

EnvelopeReader make_json_reader(const Envelope& envelope, const DecodeColumns& fields, json::ReadOptions options) {
  auto decoder = std::make_unique<json::JsonDecoder>(fields, options);
  EnvelopeReader reader;
  if (envelope.shape != Envelope::Shape::kImages) {
    json::Target& before = decoder->root().child(0);
    json::Target& row = before.id() == TypeId::kArray ? before.child(0) : before;
    for (size_t i = 0; i < row.type().fields().size(); ++i) {
      reader.named_nulls.push_back(&row.child(i).watch_named_nulls());
    }
  }
  reader.decoder = std::move(decoder);
  return reader;
}

DecoderFactory prepare_json_decoder(const Envelope& envelope, const Options& options, const DecodeColumns& columns) {
  const json::ReadOptions read = json::read_options(options, columns);
  const ReadSettings settings{.envelope = &envelope,
                              .in_payload = options.boolean(kSchemaInclude),
                              .ignore_parse_errors = read.ignore_parse_errors};
  const TableFilter::Patterns patterns{read_pattern(options, kDatabases), read_pattern(options, kTables)};
  return [=]() -> std::unique_ptr<Decoder> {
    auto decoder = make_change_decoder(settings, columns,
                                       make_json_reader(*settings.envelope, envelope_columns(settings, columns), read));
    return patterns[0] || patterns[1] ? std::make_unique<TableFilter>(patterns, std::move(decoder))
                                      : std::move(decoder);
  };
}

std::unique_ptr<Encoder> make_json_encoder(const Envelope& envelope, const Options& options, const Schema& fields) {
  if (options.boolean(kSchemaInclude)) {
    options.reject(kSchemaInclude, "cannot be true for a table that is written");
  }
  return make_change_encoder(envelope, json_format().make_encoder, options, fields);
}

Schema metadata_of(const Envelope& envelope) {
  Schema schema;
  for (const Metadata& metadata : envelope.metadata) {
    schema.push_back({std::string(metadata.key), metadata.type()});
  }
  return schema;
}

template <const Envelope& (*kEnvelope)(), const auto& kOptions>
const Format& json_change_format(std::string_view name) {
  static const Format kFormat{
      .name = name,
      .options = kOptions,
      .prepare_decoder =
          [](const Options& options, const DecodeColumns& columns) {
            return prepare_json_decoder(kEnvelope(), options, columns);
          },
      .make_encoder = [](const Options& options,
                         const Schema& fields) { return make_json_encoder(kEnvelope(), options, fields); },
      .carries_changes = true,
      .readable_metadata = [] { return metadata_of(kEnvelope()); }};
  return kFormat;
}

DecoderFactory prepare_avro_decoder(const Options& options, const DecodeColumns& columns) {
  const ReadSettings settings{.envelope = &debezium()};
  DecodeColumns fields = envelope_columns(settings, columns);
  fields.from_files = columns.from_files;
  return [settings, columns, make = confluent_avro_format().prepare_decoder(options, fields)] {
    return make_change_decoder(settings, columns, {.decoder = make()});
  };
}

std::unique_ptr<Encoder> make_avro_encoder(const Options& options, const Schema& fields) {
  return make_change_encoder(debezium(), make_nullable_confluent_encoder, options, fields);
}

constexpr auto kPlainOptions = json_options_and();
constexpr auto kDebeziumOptions = json_options_and(kSchemaInclude);
constexpr auto kCanalOptions = json_options_and(kDatabases, kTables);

}  // namespace
}  // namespace cdc

const Format& debezium_json_format() {
  return cdc::json_change_format<cdc::debezium, cdc::kDebeziumOptions>("debezium-json");
}
const Format& canal_json_format() { return cdc::json_change_format<cdc::canal, cdc::kCanalOptions>("canal-json"); }
const Format& maxwell_json_format() {
  return cdc::json_change_format<cdc::maxwell, cdc::kPlainOptions>("maxwell-json");
}
const Format& ogg_json_format() { return cdc::json_change_format<cdc::ogg, cdc::kPlainOptions>("ogg-json"); }

const Format& debezium_avro_format() {
  static const Format kFormat{.name = "debezium-avro-confluent",
                              .options = confluent_avro_format().options,
                              .prepare_decoder = cdc::prepare_avro_decoder,
                              .make_encoder = cdc::make_avro_encoder,
                              .carries_changes = true,
                              .fits_lines = false,
                              .probe = confluent_avro_format().probe};
  return kFormat;
}

}  // namespace millrace
