#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/clickhouse/source/scan_query.h"
#include "connectors/source.h"

namespace millrace::clickhouse {

// The position of a range that has been read to its end.
inline constexpr std::string_view kScanned = "done";

struct ScanSplit {
  std::string name;   // Among the Positions.
  std::string range;  // A condition, or empty for the whole table.
  ScanPosition from;
};

// Reads the splits one after the other, and if it `retries`, waits out outages wherever that doubles no row.
std::unique_ptr<SourceReader> make_scan_reader(const Location& location, const ScanQuery& query,
                                               std::vector<ScanSplit> splits, bool retries);

}  // namespace millrace::clickhouse
