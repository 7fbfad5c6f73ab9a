#include "connectors/postgres/postgres.h"

#include "connectors/postgres/options.h"
#include "connectors/postgres/sink/table_sink.h"
#include "connectors/postgres/source/table_lookup.h"
#include "connectors/postgres/source/table_source.h"

namespace millrace {
namespace {

using ReadConfig = postgres::TableConfig (*)(OptionReader&);

// Adds what the three names share.
template <ReadConfig kReadConfig>
Connector complete(Connector connector) {
  connector.make_sink = [](const SinkSpec& spec, OptionReader& reader,
                           const ConnectorRegistry& /*registry*/) -> std::unique_ptr<Sink> {
    return postgres::make_table_sink(spec, kReadConfig(reader));
  };
  connector.make_source = [](const SourceSpec& spec, OptionReader& reader, const ConnectorRegistry& /*registry*/) {
    return postgres::make_table_source(spec, kReadConfig(reader));
  };
  connector.make_lookup = [](const LookupSpec& spec, OptionReader& reader, const ConnectorRegistry& /*registry*/) {
    const postgres::TableConfig config = kReadConfig(reader);
    return postgres::make_table_lookup(spec, config, read_lookup_policy(reader));
  };
  connector.sandboxed = true;
  return connector;
}

}  // namespace

std::vector<Connector> postgres_connectors() {
  return {
      complete<postgres::read_jdbc_config>(
          {.name = "jdbc",
           .url_prefixes = {"jdbc:postgresql:", "jdbc:gaussdb:", "jdbc:opengauss:", "jdbc:dws:"},
           .title = "PostgreSQL and GaussDB",
           .options = postgres::write_option_table(),
           .extends = "ClickHouse"}),
      complete<postgres::read_jdbc_config>(
          {.name = "gaussdb", .title = "Huawei's gaussdb connector", .extends = "PostgreSQL and GaussDB"}),
      complete<postgres::read_dws_config>({.name = "dws",
                                           .title = "Huawei's dws connector",
                                           .options = postgres::dws_option_table(),
                                           .extends = "ClickHouse",
                                           .aliases = postgres::dws_aliases()}),
  };
}

}  // namespace millrace
