#pragma once

#include <vector>

#include "functions/expression.h"
#include "functions/same_expression.h"

// Taking expressions apart.
namespace millrace {

bool is_call_of(const Expression& expression, std::string_view name);

// The operands of nested ANDs, in order; or the condition itself.
std::vector<Expression> split_conjuncts(Expression condition);

// The AND of one or more conditions.
Expression conjunction(std::vector<Expression> conditions);

// Whether it reads only columns before `end`.
bool reads_only_before(const Expression& expression, size_t end);

// The column that the expression gives, perhaps through casts that keep different values different and cannot fail.
// Null for any other expression.
const Expression* column_under_casts(const Expression& expression);
// The same, unless a cast may make two values equal: of a long number to DOUBLE, or across a change of the clocks.
const Expression* column_under_exact_casts(const Expression& expression);

}  // namespace millrace
