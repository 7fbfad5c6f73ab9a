#pragma once

#include "operators/keyed/keyed_operator.h"

namespace millrace {

class OverWindow;

std::unique_ptr<KeyedOperator> make_over_operator(const KeyedSetup& setup);

// For inserts that are ordered by a time attribute.
std::unique_ptr<KeyedOperator> make_over_in_time(const KeyedSetup& setup, const OverWindow& over);
// For batch mode, and for all other streams.
std::unique_ptr<KeyedOperator> make_over_partitions(const KeyedSetup& setup, const OverWindow& over);

}  // namespace millrace
