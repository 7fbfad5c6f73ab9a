#include "planner/conditions.h"

#include <algorithm>
#include <utility>

#include "functions/call.h"
#include "functions/function_registry.h"
#include "planner/expression_walk.h"

namespace millrace {
namespace {

bool widens(const Type& from, const Type& to) {
  if (from.is_integer() && to.with_nullable(true) == Type::string()) {
    return true;
  }
  const bool numbers = from.is_numeric() && to.is_numeric() && to.id() != TypeId::kFloat;
  const bool times = (from.is_timestamp() || from.id() == TypeId::kDate) && to.is_timestamp();
  const std::optional<Type> common = numbers || times ? common_type({from, to}) : std::nullopt;
  return common && common->with_nullable(true) == to.with_nullable(true);
}

bool may_merge_values(const Type& from, const Type& to) {
  constexpr int kDigitsOfDouble = 15;
  if (to.id() == TypeId::kDouble) {
    return from.id() == TypeId::kBigInt || (from.id() == TypeId::kDecimal && from.precision() > kDigitsOfDouble);
  }
  return from.is_timestamp() && from.id() != to.id();
}

}  // namespace

bool is_call_of(const Expression& expression, std::string_view name) {
  return expression.function && expression.function->name == name && expression.function->notation != Notation::kField;
}

std::vector<Expression> split_conjuncts(Expression condition) {
  std::vector<Expression> conjuncts;
  std::vector<Expression> pending;
  pending.push_back(std::move(condition));
  while (!pending.empty()) {
    Expression next = std::move(pending.back());
    pending.pop_back();
    if (is_call_of(next, "AND")) {
      std::move(next.arguments.rbegin(), next.arguments.rend(), std::back_inserter(pending));
    } else {
      conjuncts.push_back(std::move(next));
    }
  }
  return conjuncts;
}

Expression conjunction(std::vector<Expression> conditions) {
  static const FunctionRegistry kFunctions = builtin_functions();
  return conditions.size() == 1 ? std::move(conditions[0]) : kFunctions.resolve("AND", std::move(conditions), {}, {});
}

bool reads_only_before(const Expression& expression, size_t end) {
  bool before = true;
  for_each_column(expression, [&](const Expression& term) { before &= term.column < end; });
  return before;
}

const Expression* column_under_casts(const Expression& expression) {
  const Expression* term = &expression;
  while (is_call_of(*term, "CAST") && widens(term->arguments[0].type, term->type)) {
    term = term->arguments.data();
  }
  return term->kind == Expression::Kind::kColumn ? term : nullptr;
}

const Expression* column_under_exact_casts(const Expression& expression) {
  const Expression* column = column_under_casts(expression);
  for (const Expression* term = &expression; column != nullptr && term != column; term = term->arguments.data()) {
    if (may_merge_values(term->arguments[0].type, term->type)) {
      return nullptr;
    }
  }
  return column;
}

}  // namespace millrace
