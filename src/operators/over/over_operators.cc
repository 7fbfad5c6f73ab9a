#include "operators/over/over_operators.h"

#include "planner/over/over_window.h"

namespace millrace {

std::unique_ptr<KeyedOperator> make_over_operator(const KeyedSetup& setup) {
  if (const auto* over = setup.as<OverWindow>()) {
    const bool keeps_all = over->ordering.batch_mode || over->revises(setup.node.inputs[0].updates);
    return keeps_all ? make_over_partitions(setup, *over) : make_over_in_time(setup, *over);
  }
  return nullptr;
}

}  // namespace millrace
