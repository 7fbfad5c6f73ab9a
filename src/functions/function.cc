#include "functions/function.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "functions/vectorize.h"

namespace millrace {
namespace {

// BETWEEN, NULLIF and their like repeat an operand, so nesting them doubles the size at each level.
constexpr size_t kMaxRepeatedTerms = 100'000;

size_t count_terms(const Expression& expression) {
  size_t count = 1;
  for (const Expression& argument : expression.arguments) {
    count += count_terms(argument);
  }
  return count;
}

bool is_bare_null(const Expression& expression) {
  return expression.type.id() == TypeId::kNull && !is_keyword(expression);
}

bool belongs_to(const Expression& expression, Family family) {
  switch (family) {
    case Family::kAny:
      return !is_keyword(expression);
    case Family::kBoolean:
      return expression.type.id() == TypeId::kBoolean;
    case Family::kInteger:
      return expression.type.is_integer();
    case Family::kNumeric:
      return expression.type.is_numeric();
    case Family::kText:
      return expression.type.is_text();
    case Family::kTextOrBytes:
      return expression.type.layout() == Layout::kBytes;
    case Family::kArray:
      return expression.type.id() == TypeId::kArray;
    case Family::kMap:
      return expression.type.id() == TypeId::kMap;
    case Family::kKeyword:
      return is_keyword(expression);
  }
  return false;
}

Type type_of_null(Family family) {
  switch (family) {
    case Family::kBoolean:
      return Type::boolean();
    case Family::kInteger:
    case Family::kNumeric:
      return Type::integer();
    case Family::kText:
    case Family::kTextOrBytes:
      return Type::string();
    default:
      return Type();
  }
}

std::string describe(const Expression& argument) {
  return is_keyword(argument) ? argument.function->name : argument.type.with_nullable(true).to_string();
}

bool has_value(const Expression& expression) { return expression.literal && !expression.literal->is_null(0); }

}  // namespace

bool is_keyword(const Expression& expression) {
  return expression.function && expression.function->notation == Notation::kKeyword;
}

Expression integer_literal(int32_t value) {
  Column column(Type::integer().not_null());
  column.append(value);
  return literal(std::move(column));
}

void Binding::infer_null_types(const Type& otherwise) {
  const auto typed = std::ranges::find_if_not(arguments, is_bare_null);
  const Type inferred = typed == arguments.end() ? otherwise : typed->type;
  for (Expression& argument : arguments) {
    if (is_bare_null(argument)) {
      argument = null_literal(inferred);
    }
  }
}

void Binding::expect(std::initializer_list<Family> parameters, size_t optional) {
  if (size() > parameters.size() || size() + optional < parameters.size()) {
    reject();
  }
  for (size_t i = 0; i < size(); ++i) {
    expect_at(i, parameters.begin()[i]);
  }
}

void Binding::expect_all(Family family, size_t at_least) {
  if (size() < at_least) {
    reject();
  }
  for (size_t i = 0; i < size(); ++i) {
    expect_at(i, family);
  }
}

void Binding::expect_at(size_t index, Family family) {
  if (is_bare_null(arguments[index])) {
    arguments[index] = null_literal(type_of_null(family));
  }
  if (!belongs_to(arguments[index], family)) {
    reject();
  }
}

void Binding::reject() const {
  std::vector<std::string> types(size());
  std::ranges::transform(arguments, types.begin(), describe);
  throw_invalid(absl::StrCat("cannot apply '", name, "' to (", absl::StrJoin(types, ", "), "); it is used as ",
                             definition.syntax),
                span);
}

void Binding::default_at(size_t index, Expression value) {
  if (size() == index) {
    arguments.push_back(std::move(value));
  }
}

std::optional<int64_t> Binding::constant_integer(size_t index) const {
  if (!has_value(arguments[index])) {
    return std::nullopt;
  }
  return Reader<int64_t>({.column = arguments[index].literal.get()})[0];
}

std::optional<std::string_view> Binding::constant_text(size_t index) const {
  if (!has_value(arguments[index])) {
    return std::nullopt;
  }
  return arguments[index].literal->bytes(0);
}

void Binding::convert(size_t index, const Type& target) {
  const Type wanted = target.with_nullable(true);  // A copy: `target` may belong to the argument that moves.
  arguments[index] = coerce(std::move(arguments[index]), wanted, context, span);
}

Type Binding::unify(const std::vector<size_t>& indexes) {
  std::vector<Type> types;
  types.reserve(indexes.size());
  for (const size_t index : indexes) {
    types.push_back(type(index));
  }
  const std::optional<Type> common = common_type(types);
  if (!common) {
    std::vector<std::string> names;
    for (const size_t index : indexes) {
      if (const std::string text = describe(arguments[index]); !std::ranges::contains(names, text)) {
        names.push_back(text);
      }
    }
    throw_invalid(absl::StrCat(name, " mixes ", absl::StrJoin(names, " and "), "; CAST the values to one type"), span);
  }
  for (const size_t index : indexes) {
    convert(index, *common);
  }
  return *common;
}

Type Binding::unify() {
  std::vector<size_t> all(size());
  std::ranges::iota(all, 0);
  return unify(all);
}

std::vector<Expression> Binding::copies(size_t index, size_t count) const {
  if ((count_terms(arguments[index]) - 1) * count > kMaxRepeatedTerms) {
    throw_invalid(absl::StrCat("this ", name, " repeats its operand into more than ", kMaxRepeatedTerms,
                               " terms; simplify the operand"),
                  span);
  }
  return {count, arguments[index]};
}

Expression Binding::resolve(std::string_view function, std::vector<Expression> operands) const {
  return registry.resolve(function, std::move(operands), context, span);
}

Expression Binding::resolve(std::string_view function, Expression operand) const {
  std::vector<Expression> operands;
  operands.push_back(std::move(operand));
  return resolve(function, std::move(operands));
}

Expression Binding::resolve(std::string_view function, Expression left, Expression right) const {
  std::vector<Expression> operands;
  operands.push_back(std::move(left));
  operands.push_back(std::move(right));
  return resolve(function, std::move(operands));
}

Expression Binding::call(Type result, Kernel kernel) {
  return make_call({.name = std::string(name),
                    .notation = definition.notation,
                    .kernel = std::move(kernel),
                    .settings = context.key()},
                   std::move(result), std::move(arguments));
}

Expression Binding::strict_call(const Type& result, Kernel kernel) {
  const bool nullable = std::ranges::any_of(arguments, [](const Expression& each) { return each.type.nullable(); });
  return call(result.with_nullable(nullable), std::move(kernel));
}

Expression Binding::strict_call(std::initializer_list<Family> parameters, const Type& result, Kernel kernel) {
  expect(parameters);
  return strict_call(result, std::move(kernel));
}

Expression Binding::call(std::initializer_list<Family> parameters, Type result, Kernel kernel) {
  expect(parameters);
  return call(std::move(result), std::move(kernel));
}

Expression Binding::nondeterministic_call(Type result, Kernel kernel) {
  return make_call({.name = std::string(name), .kernel = std::move(kernel), .deterministic = false}, std::move(result),
                   std::move(arguments));
}

}  // namespace millrace
