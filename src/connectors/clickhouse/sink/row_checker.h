#pragma once

#include <memory>
#include <vector>

#include "connectors/clickhouse/http/client.h"
#include "connectors/clickhouse/native/block_encoder.h"
#include "connectors/known_table.h"
#include "connectors/sink.h"

namespace millrace::clickhouse {

using KnownLayout = KnownTable<TableLayout>;
std::shared_ptr<KnownLayout> make_known_layout(Url url);

// `absent` and `key` are as for BlockEncoder.
std::unique_ptr<RowChecker> make_row_checker(Schema schema, std::vector<bool> absent, std::vector<size_t> key,
                                             TimeZone zone, std::shared_ptr<KnownLayout> known);

}  // namespace millrace::clickhouse
