#pragma once

#include "connectors/jdbc/filter_sql.h"
#include "connectors/postgres/catalog.h"
#include "connectors/table.h"

namespace millrace::postgres {

// The spec's filters that mean the same on this table of this server. The table is called t.
jdbc::FilterSql translate_filters(const SourceSpec& spec, const Table& table, const ServerInfo& server);

}  // namespace millrace::postgres
