#pragma once

#include "functions/expression.h"

namespace millrace {

// Whether the two are spelled alike, and so give the same values if they are deterministic.
bool same_expression(const Expression& left, const Expression& right);

}  // namespace millrace
