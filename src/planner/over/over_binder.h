#pragma once

#include <span>

#include "planner/binding/query_rows.h"

namespace millrace {

// Computes the calls with OVER in `later`.
void bind_over_calls(const sql::Select& select, std::span<const sql::Expr* const> later, QueryRows& rows);

}  // namespace millrace
