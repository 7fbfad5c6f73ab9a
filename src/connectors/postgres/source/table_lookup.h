#pragma once

#include <memory>

#include "connectors/lookup.h"
#include "connectors/postgres/options.h"

namespace millrace::postgres {

std::unique_ptr<LookupTable> make_table_lookup(LookupSpec spec, TableConfig config, const LookupPolicy& policy);

}  // namespace millrace::postgres
