#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/column.h"
#include "core/type.h"

namespace millrace {

// A function resolved for its argument types and the job's settings.
struct BoundFunction;

// A typed expression over the columns of one batch. Immutable once built.
struct Expression {
  enum class Kind : uint8_t { kColumn, kLiteral, kCall };

  Kind kind = Kind::kLiteral;
  Type type;
  size_t column = 0;                              // kColumn
  std::shared_ptr<const Column> literal;          // kLiteral: one row
  std::shared_ptr<const BoundFunction> function;  // kCall
  std::vector<Expression> arguments;              // kCall
};

Expression column_reference(size_t column, Type type);
// `value` has one row, and gives the type.
Expression literal(Column value);

// Whether a BOOLEAN expression is the literal TRUE.
bool is_true(const Expression& condition);

// Whether equal inputs always give equal values, so that it may be computed again in place of being kept.
bool is_deterministic(const Expression& expression);

// As SQL, for plans.
std::string to_string(const Expression& expression, const Schema& input);

}  // namespace millrace
