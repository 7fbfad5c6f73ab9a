#pragma once

#include <memory>

#include "operators/operator.h"
#include "planner/plan.h"

namespace millrace {

// Its process() throws BatchTooLarge.
std::unique_ptr<Operator> make_table_function(const TableFunctionNode& function, const Schema& input,
                                              const Schema& output);

}  // namespace millrace
