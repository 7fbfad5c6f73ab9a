#include "connectors/registry.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "connectors/descriptor_style.h"
#include "connectors/watermark_options.h"
#include "core/format_value.h"
#include "core/text/suggest.h"

namespace millrace {
namespace {

constexpr Option kConnector{.key = "connector", .required = true, .use = OptionUse::kLogin};
constexpr Option kUrl{.key = "url", .type = OptionType::kUrl, .required = true, .use = OptionUse::kLogin};

// Names that Flink or its vendors know. Asking for one that is not registered is unsupported, not a mistake.
constexpr auto kFlinkConnectors = std::to_array<std::string_view>(
    {"clickhouse", "doris",      "dws",        "dynamodb",    "elasticsearch-6", "elasticsearch-7",
     "faker",      "filesystem", "firehose",   "gaussdb",     "hbase-1.4",       "hbase-2.2",
     "hive",       "hudi",       "iceberg",    "jdbc",        "kafka",           "kinesis",
     "mongodb",    "mysql-cdc",  "opensearch", "oracle-cdc",  "paimon",          "postgres-cdc",
     "pulsar",     "redis",      "starrocks",  "upsert-kafka"});
constexpr auto kFlinkFormats =
    std::to_array<std::string_view>({"avro", "avro-confluent", "canal-json", "csv", "debezium-avro-confluent",
                                     "debezium-json", "maxwell-json", "ogg-json", "orc", "parquet", "protobuf"});

[[noreturn]] void reject_name(std::string_view what, const std::string& name, std::span<const std::string_view> flinks,
                              std::vector<std::string> ours, SourceSpan span) {
  if (std::ranges::contains(flinks, name)) {
    throw_unsupported(absl::StrCat("the ", what, " '", name, "'"), span);
  }
  ours.insert(ours.end(), flinks.begin(), flinks.end());
  throw_invalid(absl::StrCat("unknown ", what, " ", quote(name), did_you_mean(name, ours)), span);
}

// The word after "jdbc:".
std::string kind_of(std::string_view url) {
  url.remove_prefix(url.find(':') + 1);
  return std::string(url.substr(0, url.find(':')));
}

[[noreturn]] void reject_url(const std::string& url, const Options& options, std::span<const std::string> kinds) {
  const size_t dialect_end = url.find(':', 5);
  if (!url.starts_with("jdbc:") || dialect_end > url.find('/')) {
    options.reject(kUrl, "must start with jdbc: and the database's kind, as in jdbc:clickhouse://host:8123/db");
  }
  const std::string start = quote(url.substr(0, dialect_end + 1));
  if (const std::optional<std::string> kind = closest(kind_of(url), kinds)) {
    options.reject(kUrl, absl::StrCat("starts with ", start, "; did you mean 'jdbc:", *kind, ":'?"));
  }
  throw_unsupported(absl::StrCat("URLs that start with ", start), options.span(kUrl));
}

[[noreturn]] void reject_side(const Connector& connector, const TableSpec& table, std::string_view side) {
  throw_invalid(absl::StrCat("table ", table.name, " cannot be a ", side, ": its connector is '", connector.name, "'"),
                table.span);
}

OptionReader reader_for(const TableSpec& table, const Sandbox* sandbox) {
  OptionReader reader(table.options, table.span, sandbox);
  accept_descriptor_style(table.options, reader);
  reader.read({&kConnector, 1});
  reader.read(watermark_option_table());
  return reader;
}

OptionReader reader_for(const Connector& connector, const TableSpec& table, const Sandbox* sandbox) {
  OptionReader reader = reader_for(table, sandbox);
  reader.accept(connector.aliases);
  if (connector.make_lookup != nullptr) {
    reader.read(lookup_option_table());
  }
  return reader;
}

}  // namespace

void ConnectorRegistry::add(Connector connector) { connectors_.push_back(std::move(connector)); }

void ConnectorRegistry::add(const Format& format) { formats_.push_back(&format); }

const Connector& ConnectorRegistry::find(const TableSpec& table) const {
  const Connector& connector = find_unconfined(table);
  if (sandbox_ != nullptr && !connector.sandboxed) {
    throw_invalid(absl::StrCat("table ", table.name, ": a job on the server cannot use the connector '", connector.name,
                               "', which could reach the server's own files; run it with `millrace run`"),
                  table.span);
  }
  return connector;
}

std::vector<OptionTable> ConnectorRegistry::option_tables(const Connector& connector) const {
  std::vector<OptionTable> tables;
  for (const Connector* each = &connector; each != nullptr;) {
    tables.push_back(each->options);
    const auto base = std::ranges::find(connectors_, each->extends, &Connector::title);
    each = each->extends.empty() || base == connectors_.end() ? nullptr : &*base;
  }
  if (connector.make_lookup != nullptr) {
    tables.push_back(lookup_option_table());
  }
  if (connector.make_source != nullptr) {
    tables.push_back(watermark_option_table());
  }
  return tables;
}

const Connector& ConnectorRegistry::find_unconfined(const TableSpec& table) const {
  OptionReader reader = reader_for(table, sandbox_);
  const std::string name = reader.read({&kConnector, 1}).text(kConnector);
  std::optional<Options> with_url;
  std::vector<std::string> names;
  std::vector<std::string> kinds;
  for (const Connector& connector : connectors_) {
    names.emplace_back(connector.name);
    if (connector.name != name) {
      continue;
    }
    if (connector.url_prefixes.empty()) {
      return connector;
    }
    with_url = reader.read({&kUrl, 1});
    for (const std::string_view prefix : connector.url_prefixes) {
      if (absl::StartsWithIgnoreCase(with_url->text(kUrl), prefix)) {
        return connector;
      }
      kinds.push_back(kind_of(prefix));
    }
  }
  if (with_url) {
    reject_url(with_url->text(kUrl), *with_url, kinds);
  }
  reject_name("connector", name, kFlinkConnectors, std::move(names), reader.read({&kConnector, 1}).span(kConnector));
}

std::unique_ptr<Source> ConnectorRegistry::make_source(const SourceSpec& spec) const {
  const Connector& connector = find(spec.table);
  if (connector.make_source == nullptr) {
    reject_side(connector, spec.table, "source");
  }
  OptionReader reader = reader_for(connector, spec.table, sandbox_);
  return connector.make_source(spec, reader, *this);
}

std::unique_ptr<Sink> ConnectorRegistry::make_sink(const SinkSpec& spec) const {
  const Connector& connector = find(spec.table);
  if (connector.make_sink == nullptr) {
    reject_side(connector, spec.table, "sink");
  }
  OptionReader reader = reader_for(connector, spec.table, sandbox_);
  return connector.make_sink(spec, reader, *this);
}

std::unique_ptr<LookupTable> ConnectorRegistry::make_lookup(const LookupSpec& spec) const {
  const Connector& connector = find(spec.table);
  if (connector.make_lookup == nullptr) {
    throw_invalid(absl::StrCat("table ", spec.table.name, " cannot be a lookup table: its connector is '",
                               connector.name, "'; join it AS OF an event time, or with a regular join"),
                  spec.table.span);
  }
  OptionReader reader = reader_for(connector, spec.table, sandbox_);
  return connector.make_lookup(spec, reader, *this);
}

ConnectorRegistry::ChosenFormat ConnectorRegistry::read_format(const Options& table_options, const Option& option,
                                                               std::string_view prefix, OptionReader& reader) const {
  const std::string name = table_options.text(option);
  std::vector<std::string> names;
  for (const Format* format : formats_) {
    if (format->name == name) {
      return {.format = format, .options = reader.read(format->options, absl::StrCat(prefix, name, "."))};
    }
    names.emplace_back(format->name);
  }
  reject_name("format", name, kFlinkFormats, std::move(names), table_options.span(option));
}

}  // namespace millrace
