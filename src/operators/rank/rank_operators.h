#pragma once

#include "operators/keyed/keyed_operator.h"
#include "planner/rank/top_n.h"

namespace millrace {

// For Top-N, deduplication and ORDER BY.
std::unique_ptr<KeyedOperator> make_rank_operator(const KeyedSetup& setup);

// For inserts in a stream, if top.keeps_one() and it does not wait.
std::unique_ptr<KeyedOperator> make_top_one_operator(const KeyedSetup& setup, const TopN& top);
// For ORDER BY in batch mode, over inserts and without LIMIT.
std::unique_ptr<KeyedOperator> make_sort_operator(const KeyedSetup& setup, const TopN& top);

}  // namespace millrace
