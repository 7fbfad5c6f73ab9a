#pragma once

#include "connectors/clickhouse/sink/table_sink.h"
#include "core/options.h"

// The options of the two connectors that are named 'clickhouse': itinycheng's and Alibaba Cloud's. Both also take those
// of 'jdbc', and most of their own are other names for these.
namespace millrace::clickhouse {

OptionTable vendor_option_table();
OptionAliases vendor_aliases();

// What 'jdbc' takes with a ClickHouse URL besides the options of every dialect, and both together.
OptionTable dialect_option_table();
OptionTable jdbc_option_table();

// `vendor` holds only the dialect's options for 'connector' = 'jdbc'.
Location read_location(const Options& jdbc, const Options& vendor);
// Throws if the hosts are shards, of which a query would reach only one.
void refuse_reading_shards(const Options& vendor, const Location& location);
Strategy read_strategy(const SinkSpec& spec, const Options& vendor);
// Throws for an option that asks for what the sink cannot do yet.
void apply_vendor_sink_options(const SinkSpec& spec, const Options& vendor, SinkConfig& config);

}  // namespace millrace::clickhouse
