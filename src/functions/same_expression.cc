#include "functions/same_expression.h"

#include <algorithm>

#include "functions/call.h"

namespace millrace {
namespace {

// Not by equality, under which 0.0 is -0.0, NaN is not NaN, and the entries of a map have no order.
bool same_bytes(const Column& left, const Column& right) {
  bool same = std::ranges::equal(left.nulls(), right.nulls()) && std::ranges::equal(left.offsets(), right.offsets()) &&
              view(left.data()) == view(right.data()) && left.child_count() == right.child_count();
  for (size_t i = 0; same && i < left.child_count(); ++i) {
    same = same_bytes(left.child(i), right.child(i));
  }
  return same;
}

}  // namespace

bool same_expression(const Expression& left, const Expression& right) {
  if (left.kind != right.kind || left.type.with_nullable(true) != right.type.with_nullable(true)) {
    return false;
  }
  if (left.kind == Expression::Kind::kColumn) {
    return left.column == right.column;
  }
  if (left.kind == Expression::Kind::kLiteral) {
    return same_bytes(*left.literal, *right.literal);
  }
  return left.function->name == right.function->name && left.function->notation == right.function->notation &&
         std::ranges::equal(left.arguments, right.arguments, same_expression);
}

}  // namespace millrace
