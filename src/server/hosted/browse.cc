#include "server/hosted/browse.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/clickhouse/catalog.h"
#include "connectors/clickhouse/native/column_type.h"
#include "connectors/clickhouse/options.h"
#include "connectors/jdbc/options.h"
#include "connectors/kafka/cluster.h"
#include "connectors/kafka/table_config.h"
#include "connectors/postgres/options.h"
#include "core/sandbox.h"
#include "core/system/clock.h"

namespace millrace::hosted {
namespace {

constexpr size_t kSampledRecords = 200;
constexpr size_t kSampledBytes = size_t{16} << 20;
constexpr int64_t kSampleMillis = 15'000;
constexpr int kLargestPrecision = 38;

RawOptions with(RawOptions options, std::initializer_list<std::pair<std::string, std::string>> more) {
  for (const auto& [key, value] : more) {
    options.push_back({.key = key, .value = value});
  }
  return options;
}

class KafkaBrowser final : public Browser {
 public:
  KafkaBrowser(const RawOptions& login, const ConnectorRegistry& connectors)
      : options_(with(login, {{"format", "raw"}, {"properties.default.api.timeout.ms", "10000"}})),
        connectors_(connectors) {}

  Listing list() override {
    OptionReader reader(with(options_, {{"topic", "any"}}), {}, connectors_.sandbox());
    const kafka::TableConfig config =
        kafka::read_table_config({}, kafka::read_table_options(false, reader, connectors_));
    std::vector<std::string> topics = kafka::Cluster(config.properties).topic_names();
    std::ranges::sort(topics);
    return {.server = absl::StrCat("Kafka at ", config.servers()), .objects = std::move(topics)};
  }

  Contents read(const Place& place) override {
    std::vector<std::string> records = sample(place.object);
    if (records.empty()) {
      return {{.format = place.format.empty() ? "json" : place.format}};
    }
    return {infer_table(records, place.format), {}, std::move(records)};
  }

 private:
  // The oldest ones. No group is named, so no offset can be committed.
  std::vector<std::string> sample(const std::string& topic) const {
    const SourceSpec spec{.table = {.name = topic,
                                    .columns = {{.name = "value", .type = Type::bytes()}},
                                    .options = with(options_, {{"connector", "kafka"},
                                                               {"topic", topic},
                                                               {"scan.startup.mode", "earliest-offset"},
                                                               {"scan.bounded.mode", "latest-offset"}})},
                          .wanted = {0}};
    const std::unique_ptr<Source> source = connectors_.make_source(spec);
    source->probe();
    Positions positions;
    const std::unique_ptr<SourceReader> reader = std::move(source->open({}, positions).front());
    std::vector<std::string> records;
    size_t bytes = 0;
    const int64_t deadline = monotonic_millis() + kSampleMillis;
    Batch batch(batch_schema(spec));
    for (DecodeReport report;
         records.size() < kSampledRecords && bytes < kSampledBytes && reader->read(batch, report);) {
      for (size_t row = 0; row < batch.rows() && records.size() < kSampledRecords; ++row) {
        if (!batch.column(0).is_null(row) && !batch.column(0).bytes(row).empty()) {
          bytes += records.emplace_back(batch.column(0).bytes(row)).size();
        }
      }
      reader->advance(std::nullopt, positions);
      batch.clear();
      if (monotonic_millis() > deadline) {
        if (records.empty()) {
          throw_outage("the brokers have sent no record in time");
        }
        break;
      }
    }
    return records;
  }

  RawOptions options_;
  const ConnectorRegistry& connectors_;
};

// An unsigned integer needs the next wider type.
Type integer_type(const clickhouse::ColumnType& type) {
  switch (type.width * (type.is_signed ? 1 : 2)) {
    case 1:
      return Type(TypeId::kTinyInt);
    case 2:
      return Type(TypeId::kSmallInt);
    case 4:
      return Type::integer();
    case 8:
      return Type::bigint();
    default:
      return type.width == sizeof(uint64_t) ? Type::decimal(20, 0) : Type::string();
  }
}

// STRING reads and writes whatever has no closer type.
Type sql_type(const clickhouse::ColumnType& type) {
  using enum clickhouse::TypeKind;
  switch (type.kind) {
    case kInteger:
      return integer_type(type);
    case kFloat:
      return Type(type.width == sizeof(double) ? TypeId::kDouble : TypeId::kFloat);
    case kDecimal:
      return type.precision <= kLargestPrecision ? Type::decimal(type.precision, type.scale) : Type::string();
    case kBool:
      return Type::boolean();
    case kDate:
    case kDate32:
      return Type(TypeId::kDate);
    case kDateTime:
    case kDateTime64:
      return Type::timestamp(type.scale);
    case kTime:
      return Type(TypeId::kTime);
    case kNullable:
    case kLowCardinality:
      return sql_type(type.children.at(0));
    case kArray:
      return Type::array(sql_type(type.children.at(0)));
    case kMap:
      return Type::map(sql_type(type.children.at(0)), sql_type(type.children.at(1)));
    case kTuple: {
      Schema fields;
      for (const clickhouse::ColumnType& part : type.children) {
        fields.push_back({.name = part.field_name.empty() ? absl::StrCat("f", fields.size()) : part.field_name,
                          .type = sql_type(part)});
      }
      return Type::row(std::move(fields));
    }
    default:
      return Type::string();
  }
}

class ClickHouseBrowser final : public Browser {
 public:
  ClickHouseBrowser(RawOptions login, const Sandbox* sandbox) : login_(std::move(login)), sandbox_(sandbox) {}

  Listing list() override {
    const clickhouse::Location location = locate("any");
    clickhouse::Client client(location.url);
    Listing listing{.server = absl::StrCat("ClickHouse ", client.query("SELECT version()", 1, {}).at(0)[0])};
    for (const auto& row : client.query("SELECT database, name, currentDatabase() FROM system.tables "
                                        "WHERE lower(database) NOT IN ('system', 'information_schema') "
                                        "AND name NOT LIKE '.inner%' ORDER BY database, name LIMIT 10000",
                                        3, {})) {
      const std::string& own = location.url.database.empty() ? row[2] : location.url.database;
      listing.objects.push_back(
          clickhouse::TableName{.database = row[0] == own ? "" : row[0], .table = row[1]}.shown());
    }
    return listing;
  }

  Contents read(const Place& place) override {
    const clickhouse::Location location = locate(place.object);
    clickhouse::Client client(location.url);
    Contents contents;
    for (const clickhouse::TableColumn& column : clickhouse::read_columns(client, location.table, {})) {
      if (!column.computed) {
        contents.columns.push_back({.name = column.name, .type = sql_type(clickhouse::parse_column_type(column.type))});
      }
    }
    return contents;
  }

 private:
  clickhouse::Location locate(const std::string& table) const {
    OptionReader reader(with(login_, {{"table-name", table}}), {}, sandbox_);
    return clickhouse::read_location(reader.read(jdbc::option_table()), {});
  }

  RawOptions login_;
  const Sandbox* sandbox_;
};

Type element_type(const postgres::ColumnType& type) {
  using enum postgres::TypeKind;
  constexpr int kMicroseconds = 6;
  const int precision = type.precision().value_or(type.kind == kNumeric ? 0 : kMicroseconds);
  switch (type.kind) {
    case kBool:
      return Type::boolean();
    case kInt1:
    case kInt2:
      return Type(TypeId::kSmallInt);
    case kInt4:
      return Type::integer();
    case kInt8:
      return Type::bigint();
    case kFloat4:
      return Type(TypeId::kFloat);
    case kFloat8:
      return Type(TypeId::kDouble);
    case kNumeric:
      if (precision == 0) {
        return Type::decimal(kLargestPrecision, 18);  // As Flink's catalog has it.
      }
      return precision <= kLargestPrecision && type.scale() >= 0 && type.scale() <= precision
                 ? Type::decimal(precision, type.scale())
                 : Type::string();
    case kBytea:
      return Type::bytes();
    case kDate:
      return Type(TypeId::kDate);
    case kTime:
      return Type(TypeId::kTime);
    case kTimestamp:
      return Type::timestamp(precision);
    case kTimestampTz:
      return Type::timestamp_ltz(precision);
    default:
      return Type::string();
  }
}

class PostgresBrowser final : public Browser {
 public:
  PostgresBrowser(RawOptions login, const Sandbox* sandbox) : login_(std::move(login)), sandbox_(sandbox) {}

  Listing list() override {
    postgres::Connection connection(configure("any").endpoint);
    Listing listing{.server = connection.server().name};
    // The server spells each name as a query must, with its schema if that is not searched.
    for (const postgres::Row& row : connection.query(
             "SELECT c.oid::regclass::text FROM pg_catalog.pg_class c "
             "JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "
             "WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' "
             "AND n.nspname <> 'information_schema' AND c.relname <> 'millrace_progress' ORDER BY 1 LIMIT 10000")) {
      listing.objects.push_back(row[0].value_or(""));
    }
    return listing;
  }

  Contents read(const Place& place) override {
    const postgres::TableConfig config = configure(place.object);
    postgres::Connection connection(config.endpoint);
    const postgres::Table table = postgres::find_table(connection, config.table);
    Contents contents;
    for (const postgres::TableColumn& column : table.columns) {
      if (!column.generated) {
        const Type type = element_type(column.type);
        contents.columns.push_back({.name = column.name, .type = column.type.is_array ? Type::array(type) : type});
      }
    }
    if (!table.keys.empty() && table.keys.front().primary) {
      for (const size_t column : table.keys.front().columns) {
        contents.primary_key.push_back(table.columns[column].name);
      }
    }
    return contents;
  }

 private:
  postgres::TableConfig configure(const std::string& table) const {
    OptionReader reader(with(login_, {{"table-name", table}}), {}, sandbox_);
    return postgres::read_jdbc_config(reader);
  }

  RawOptions login_;
  const Sandbox* sandbox_;
};

}  // namespace

std::unique_ptr<Browser> browse(const SavedConnection& connection, const ConnectorRegistry& connectors) {
  const RawOptions& login = connectors.sandbox()->connections.at(connection.name).options;
  if (connection.kind == "kafka") {
    return std::make_unique<KafkaBrowser>(login, connectors);
  }
  if (connection.kind == "clickhouse") {
    return std::make_unique<ClickHouseBrowser>(login, connectors.sandbox());
  }
  return std::make_unique<PostgresBrowser>(login, connectors.sandbox());
}

}  // namespace millrace::hosted
