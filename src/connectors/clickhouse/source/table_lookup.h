#pragma once

#include <memory>

#include "connectors/clickhouse/catalog.h"
#include "connectors/lookup.h"

namespace millrace::clickhouse {

std::unique_ptr<LookupTable> make_table_lookup(const LookupSpec& spec, Location location, LookupPolicy policy);

// Reads with FINAL, takes any number of keys, and gives the rows of no other key. `location` outlives it.
std::unique_ptr<LookupReader> make_merged_reader(const LookupSpec& spec, const Location& location);

}  // namespace millrace::clickhouse
