#pragma once

#include <array>

#include "connectors/sink.h"
#include "state/checkpoint_store.h"

namespace millrace {

// Writes the rows of a delivery that are not stored yet to the store again, in two parts, of which one is empty only if
// a single row is left. Rows that are equal in `halve.order_by` stay in one part, unless all are equal.
std::array<Pieces, 2> write_halves(const Delivery& delivery, const Halve& halve, CheckpointStore& store);

}  // namespace millrace
