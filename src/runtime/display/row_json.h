#pragma once

#include "core/batch.h"

namespace millrace {

// Each row as a JSON object, as the json format writes it. A value that this format cannot write, such as a map with
// numbers for keys, becomes a string.
Column rows_as_json(const Batch& batch, const Schema& schema);
std::string row_as_json(const Batch& batch, const Schema& schema, uint32_t row);

}  // namespace millrace
