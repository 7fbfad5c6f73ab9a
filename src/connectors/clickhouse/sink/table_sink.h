#pragma once

#include <memory>

#include "connectors/clickhouse/sink/sink_config.h"
#include "connectors/sink.h"
#include "connectors/table.h"

namespace millrace::clickhouse {

std::unique_ptr<OutboxSink> make_table_sink(const SinkSpec& spec, SinkConfig config);

}  // namespace millrace::clickhouse
