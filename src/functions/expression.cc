#include "functions/expression.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/format_value.h"
#include "core/text/sql_quoting.h"
#include "functions/call.h"
#include "functions/clauses.h"
#include "functions/function_registry.h"
#include "functions/text/characters.h"

namespace millrace {
namespace {

std::string render_literal(const Column& value) {
  Bytes text;
  format_value(value, 0, TimeZone(), text);
  const Type& type = value.type();
  const bool is_temporal = type.id() >= TypeId::kDate && type.id() <= TypeId::kIntervalDayTime;
  if (value.is_null(0) || !(type.is_text() || is_temporal)) {
    return std::string(view(text));
  }
  return sql_string(view(text));
}

// An even number of arguments begins with the value that is looked up.
std::string render_case(std::span<const std::string> arguments) {
  std::string text = "CASE";
  if (arguments.size() % 2 == 0) {
    absl::StrAppend(&text, " ", arguments.front());
    arguments = arguments.subspan(1);
  }
  for (size_t i = 0; i + 1 < arguments.size(); i += 2) {
    absl::StrAppend(&text, " WHEN ", arguments[i], " THEN ", arguments[i + 1]);
  }
  return absl::StrCat(text, " ELSE ", arguments.back(), " END");
}

bool is_operation(const Expression& expression) {
  return expression.function &&
         (expression.function->notation == Notation::kOperator || expression.function->notation == Notation::kPostfix);
}

}  // namespace

Expression column_reference(size_t column, Type type) {
  return {.kind = Expression::Kind::kColumn, .type = std::move(type), .column = column};
}

Expression literal(Column value) {
  ensure(value.size() == 1, "a literal has one row");
  Type type = value.type();
  return {.type = std::move(type), .literal = std::make_shared<const Column>(std::move(value))};
}

Expression null_literal(const Type& type) {
  Column value(type.with_nullable(true));
  value.append_null();
  return literal(std::move(value));
}

Expression text_literal(std::string_view text) {
  Column value(Type(TypeId::kChar, static_cast<int32_t>(count_characters(text))).not_null());
  value.append_bytes(text);
  return literal(std::move(value));
}

Expression keyword(std::string_view word) {
  Column placeholder(Type::boolean());
  placeholder.append<uint8_t>(1);
  const auto kernel = [placeholder](Call&) { return Operand{.column = &placeholder, .constant = true}; };
  return make_call(
      {.name = std::string(word), .notation = Notation::kKeyword, .kernel = kernel, .deterministic = false},
      Type().not_null(), {});
}

bool is_true(const Expression& condition) { return condition.literal && condition.literal->values<uint8_t>()[0] != 0; }

bool is_deterministic(const Expression& expression) {
  const BoundFunction* function = expression.function.get();
  return (function == nullptr || function->deterministic || function->notation == Notation::kKeyword) &&
         std::ranges::all_of(expression.arguments, is_deterministic);
}

std::string render_call(const BoundFunction& function, const Type& type, std::span<const std::string> arguments) {
  const std::string& name = function.name;
  switch (function.notation) {
    case Notation::kFunction:
      if (const size_t mark = name.find(kArgumentsMark); mark != std::string::npos) {
        return absl::StrCat(name.substr(0, mark), "(", absl::StrJoin(arguments, ", "),
                            name.substr(mark + kArgumentsMark.size()));
      }
      break;
    case Notation::kOperator:
      if (arguments.size() == 1) {
        return absl::StrCat(name, "(", arguments[0], ")");
      }
      return absl::StrJoin(arguments, absl::StrCat(" ", name, " "));
    case Notation::kPostfix:
      return absl::StrCat(arguments[0], " ", name);
    case Notation::kCast:
      return absl::StrCat(name, "(", arguments[0], " AS ", type.with_nullable(true).to_string(), ")");
    case Notation::kCase:
      return render_case(arguments);
    case Notation::kItem:
      return absl::StrCat(arguments[0], "[", arguments[1], "]");
    case Notation::kField:
      return absl::StrCat(arguments[0], ".", name);
    case Notation::kBrackets:
      return absl::StrCat(name, "[", absl::StrJoin(arguments, ", "), "]");
    case Notation::kKeyword:
      return name;
  }
  return absl::StrCat(name, "(", absl::StrJoin(arguments, ", "), ")");
}

std::string to_string(const Expression& expression, const Schema& input) {
  if (expression.kind == Expression::Kind::kColumn) {
    return input[expression.column].name;
  }
  if (expression.kind == Expression::Kind::kLiteral) {
    return render_literal(*expression.literal);
  }
  const bool needs_parentheses = is_operation(expression) && (expression.arguments.size() > 1 ||
                                                              expression.function->notation == Notation::kPostfix);
  std::vector<std::string> arguments;
  for (const Expression& argument : expression.arguments) {
    const std::string text = to_string(argument, input);
    arguments.push_back(needs_parentheses && is_operation(argument) ? absl::StrCat("(", text, ")") : text);
  }
  return render_call(*expression.function, expression.type, arguments);
}

}  // namespace millrace
