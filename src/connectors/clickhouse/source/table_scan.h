#pragma once

#include <memory>
#include <optional>

#include "connectors/clickhouse/catalog.h"
#include "connectors/jdbc/scan_partitions.h"
#include "connectors/source.h"
#include "connectors/table.h"

namespace millrace::clickhouse {

std::unique_ptr<Source> make_table_scan(SourceSpec spec, Location location,
                                        std::optional<jdbc::ScanPartitions> partitions);

}  // namespace millrace::clickhouse
