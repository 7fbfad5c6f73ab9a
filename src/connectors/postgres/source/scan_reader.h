#pragma once

#include <memory>
#include <vector>

#include "connectors/postgres/source/scan_plan.h"
#include "connectors/source.h"

namespace millrace::postgres {

// Reads the splits one after another, over a connection of its own. It waits out an outage unless that would repeat
// rows.
std::unique_ptr<SourceReader> make_scan_reader(const Endpoint& endpoint, const ScanPlan& plan,
                                               std::vector<ScanSplit> splits, const SourceStart& start);

}  // namespace millrace::postgres
