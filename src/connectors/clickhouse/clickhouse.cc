#include "connectors/clickhouse/clickhouse.h"

#include "connectors/clickhouse/options.h"
#include "connectors/clickhouse/source/table_lookup.h"
#include "connectors/clickhouse/source/table_scan.h"
#include "connectors/jdbc/options.h"

namespace millrace {
namespace {

struct TableOptions {
  Options jdbc;
  Options vendor;
  clickhouse::Location location;

  TableOptions(OptionReader& reader, bool is_vendors)
      : jdbc(reader.read(jdbc::option_table())),
        vendor(reader.read(is_vendors ? clickhouse::vendor_option_table() : clickhouse::dialect_option_table())) {
    reader.reject_unknown();
    location = clickhouse::read_location(jdbc, vendor);
  }
};

template <bool kIsVendors>
std::unique_ptr<Sink> make_sink(const SinkSpec& spec, OptionReader& reader, const ConnectorRegistry& /*registry*/) {
  const TableOptions options(reader, kIsVendors);
  clickhouse::SinkConfig config{options.location, jdbc::flush_policy(options.jdbc),
                                jdbc::requires_exactly_once(options.jdbc),
                                clickhouse::read_strategy(spec, options.vendor)};
  if (kIsVendors) {
    clickhouse::apply_vendor_sink_options(spec, options.vendor, config);
  }
  return clickhouse::make_table_sink(spec, std::move(config));
}

template <bool kIsVendors>
std::unique_ptr<Source> make_source(const SourceSpec& spec, OptionReader& reader,
                                    const ConnectorRegistry& /*registry*/) {
  const TableOptions options(reader, kIsVendors);
  clickhouse::refuse_reading_shards(options.vendor, options.location);
  SourceSpec pushed = spec;
  if (!jdbc::pushes_filters(options.jdbc) && !spec.filters.empty()) {
    pushed.filters.clear();
    pushed.limit.reset();
  }
  return clickhouse::make_table_scan(std::move(pushed), options.location, jdbc::read_scan_partitions(options.jdbc));
}

template <bool kIsVendors>
std::unique_ptr<LookupTable> make_lookup(const LookupSpec& spec, OptionReader& reader,
                                         const ConnectorRegistry& /*registry*/) {
  const TableOptions options(reader, kIsVendors);
  clickhouse::refuse_reading_shards(options.vendor, options.location);
  return clickhouse::make_table_lookup(spec, options.location, read_lookup_policy(reader));
}

}  // namespace

Connector clickhouse_connector() {
  return {.name = "jdbc",
          .url_prefixes = {"jdbc:clickhouse:", "jdbc:ch:"},
          .title = "ClickHouse",
          .options = clickhouse::jdbc_option_table(),
          .make_source = make_source<false>,
          .make_sink = make_sink<false>,
          .make_lookup = make_lookup<false>,
          .sandboxed = true};
}

Connector vendors_clickhouse_connector() {
  return {.name = "clickhouse",
          .title = "The clickhouse connectors of itinycheng and Alibaba Cloud",
          .options = clickhouse::vendor_option_table(),
          .extends = "ClickHouse",
          .aliases = clickhouse::vendor_aliases(),
          .make_source = make_source<true>,
          .make_sink = make_sink<true>,
          .make_lookup = make_lookup<true>,
          .sandboxed = true};
}

}  // namespace millrace
