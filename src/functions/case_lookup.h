#pragma once

#include <optional>
#include <vector>

#include "functions/call.h"

namespace millrace {

// A CASE that maps codes to values costs one lookup a row, however many branches it has.
//
// `arguments` are (condition, result, ..., otherwise). If each condition compares the same integer or string with a
// literal, they become (value, literal, result, ..., otherwise), and this gives their kernel.
std::optional<Kernel> turn_into_lookup(std::vector<Expression>& arguments);

}  // namespace millrace
