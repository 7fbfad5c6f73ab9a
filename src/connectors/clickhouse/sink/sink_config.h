#pragma once

#include <string>
#include <vector>

#include "connectors/clickhouse/sink/insert_policy.h"
#include "connectors/sink.h"

namespace millrace::clickhouse {

// What a sink's options say, under whichever names a connector has for them.
struct SinkConfig : Location {
  FlushPolicy flush;
  bool requires_exactly_once = false;
  Strategy strategy = Strategy::kInsert;
  std::string per_shard_option;       // One that asks to ignore a Distributed table's sharding key, if there is one.
  std::vector<std::string> shard_by;  // Under that option, the columns that choose a shard in place of the primary key.
};

}  // namespace millrace::clickhouse
