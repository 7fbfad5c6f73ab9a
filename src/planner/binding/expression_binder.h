#pragma once

#include "functions/expression.h"
#include "planner/binding/bind_context.h"
#include "planner/binding/scope.h"
#include "sql/syntax.h"

namespace millrace {

// Resolves an expression's names in `scope` and its calls in the function registry, which has all the typing rules.
Expression bind_expression(const sql::Expr& syntax, const Scope& scope, const BindContext& context);
// The same for WHERE or ON, which must be BOOLEAN.
Expression bind_condition(const sql::Expr& syntax, const Scope& scope, const BindContext& context);

}  // namespace millrace
