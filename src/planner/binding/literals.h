#pragma once

#include <utility>

#include "functions/expression.h"
#include "sql/syntax.h"

// Literals as typed values.
namespace millrace {

template <typename T>
Expression fixed_literal(const Type& type, T value) {
  Column column(type.not_null());
  column.append(value);
  return literal(std::move(column));
}

inline Expression bigint_literal(int64_t value) { return fixed_literal(Type::bigint(), value); }

// Each throws an Error at a literal that has no value.
Expression boolean_literal(const sql::Expr& syntax);
Expression number_literal(const sql::Expr& syntax);
Expression binary_literal(const sql::Expr& syntax);
Expression temporal_literal(const sql::Expr& syntax);
Expression interval_literal(const sql::Expr& syntax);

}  // namespace millrace
