#include "operators/keyed/keyed_operator.h"

#include "core/error.h"
#include "operators/aggregate/aggregate_operators.h"
#include "operators/changes/change_operators.h"
#include "operators/join/join_operators.h"
#include "operators/match/match_operators.h"
#include "operators/over/over_operators.h"
#include "operators/rank/rank_operators.h"
#include "operators/set/set_operator.h"
#include "operators/window/window_operators.h"

namespace millrace {

std::unique_ptr<KeyedOperator> make_keyed_operator(const KeyedSetup& setup) {
  // Each gives null for an operation of another family.
  for (const auto make : {make_aggregate_operator, make_change_operator, make_join_operator, make_match_operator,
                          make_over_operator, make_rank_operator, make_set_operator, make_window_operator}) {
    if (std::unique_ptr<KeyedOperator> made = make(setup)) {
      return made;
    }
  }
  crash("every keyed operation has an operator");
}

}  // namespace millrace
