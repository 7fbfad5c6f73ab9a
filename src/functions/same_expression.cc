#include "functions/same_expression.h"

#include <algorithm>

#include "functions/call.h"

namespace millrace {

bool same_expression(const Expression& left, const Expression& right) {
  if (left.kind != right.kind || left.type.with_nullable(true) != right.type.with_nullable(true)) {
    return false;
  }
  if (left.kind == Expression::Kind::kColumn) {
    return left.column == right.column;
  }
  if (left.kind == Expression::Kind::kLiteral) {
    return same_value({.column = left.literal.get()}, {.column = right.literal.get()});
  }
  return left.function->name == right.function->name && left.function->notation == right.function->notation &&
         std::ranges::equal(left.arguments, right.arguments, same_expression);
}

}  // namespace millrace
