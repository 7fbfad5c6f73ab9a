#pragma once

#include <memory>

#include "connectors/postgres/options.h"
#include "connectors/source.h"
#include "connectors/table.h"

namespace millrace::postgres {

// Reads a table or view once.
std::unique_ptr<Source> make_table_source(SourceSpec spec, TableConfig config);

}  // namespace millrace::postgres
