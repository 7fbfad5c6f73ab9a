#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "core/time_zone.h"
#include "functions/expression.h"

// Builds typed expressions. Every typing rule lives here: the binder passes operands as they are, and gets back an
// expression with its result type, its nullability and any implicit casts. Wrong operands are an invalid Error at
// `span`; a built-in function of Flink's that is missing here is an unsupported one.
//
// Operators and special forms are calls too:
//
//   "+" "-" "*" "/" "%" "||"             (a, b); "+" and "-" also take one operand
//   "=" "<>" "<" "<=" ">" ">="           (a, b)
//   "AND" "OR"                           (a, b, ...): pass a whole chain at once
//   "NOT"                                (a)
//   "IS [NOT] NULL|TRUE|FALSE|UNKNOWN"   (a), such as "IS NOT NULL"
//   "IS [NOT] DISTINCT FROM"             (a, b)
//   "[NOT] BETWEEN [SYMMETRIC]"          (a, low, high)
//   "[NOT] IN"                           (a, candidate, ...)
//   "[NOT] LIKE", "[NOT] SIMILAR TO"     (text, pattern [, escape])
//   "CASE"                               (condition, result, ... [, otherwise])
//   "CASE OF"                            (operand, candidate, result, ... [, otherwise]), for CASE x WHEN ...
//   "ITEM"                               (collection, index or key), for a[i]
//   "ARRAY" "ROW"                        (a, ...)
//   "MAP"                                (key, value, ...)
//   "TRIM"                               (keyword BOTH|LEADING|TRAILING, characters, text), or (text)
//   "SUBSTRING"                          (text, from [, length])
//   "POSITION"                           (needle, text [, from])
//   "OVERLAY"                            (text, replacement, from [, length])
//   "FLOOR" "CEIL"                       (a [, keyword unit])
//   "EXTRACT"                            (keyword unit, a)
//   "TIMESTAMPADD" "TIMESTAMPDIFF"       (keyword unit, a, b)
//   "CURRENT_TIMESTAMP" and its kin      ()
//
// A bare NULL is null_literal(). Literals are NOT NULL, and a string literal is CHAR(n).
namespace millrace {

// What integer and decimal overflow does: the setting 'sql.overflow'.
enum class Overflow : uint8_t {
  kError,  // The row fails.
  kFlink,  // Integers wrap and decimals become NULL.
};

// The job's settings that change what a function computes.
struct FunctionContext {
  TimeZone zone;  // table.local-time-zone
  Overflow overflow = Overflow::kError;
  bool legacy_cast = false;  // table.exec.legacy-cast-behaviour

  // Equal for equal settings, and never empty.
  std::string key() const;
};

struct FunctionDefinition;
struct UserFunction;

class FunctionRegistry {
 public:
  // `definition` (function.h) must outlive the registry.
  void add(const FunctionDefinition& definition);

  // `name` is in upper case.
  Expression resolve(std::string_view name, std::vector<Expression> arguments, const FunctionContext& context,
                     SourceSpan span) const;
  // Throws what resolve() would for a name that it lacks. Call it before binding arguments such as the * of COUNT(*).
  void require(std::string_view name, SourceSpan span) const;

  // Whether it is one of Flink's functions, even one that is missing here.
  bool is_built_in(std::string_view name) const;

  // A program's function. It hides a built-in one, and replaces an earlier one of its name.
  void add(std::string name, std::shared_ptr<const UserFunction> function);
  // Null if there is none.
  std::shared_ptr<const UserFunction> find_user_function(std::string_view name) const;

  // The reference page.
  std::string to_markdown() const;
  // In the order of add().
  const std::vector<const FunctionDefinition*>& definitions() const { return definitions_; }

 private:
  std::vector<const FunctionDefinition*> definitions_;
  std::map<std::string, const FunctionDefinition*, std::less<>> by_name_;
  std::map<std::string, std::shared_ptr<const UserFunction>, std::less<>> user_functions_;
};

FunctionRegistry builtin_functions();

// A word of the syntax as an argument, in upper case: a time unit, or TRIM's side.
Expression keyword(std::string_view word);
// NULL of the given type; by default the bare NULL, which takes its type from where it is used.
Expression null_literal(const Type& type = Type());
// A CHAR(n) NOT NULL literal.
Expression text_literal(std::string_view text);

// CAST and TRY_CAST. The operand decides whether the result is nullable.
Expression make_cast(Expression value, const Type& target, const FunctionContext& context, SourceSpan span);
Expression make_try_cast(Expression value, const Type& target, const FunctionContext& context, SourceSpan span);

// Whether INSERT may put a value of one type into a column of the other. Nullability does not count.
bool can_cast_implicitly(const Type& from, const Type& to);
// Converts for INSERT, VALUES and UNION: like CAST, but strings are neither padded nor trimmed. The result has the
// target's type, and the value's nullability.
Expression coerce(Expression value, const Type& target, const FunctionContext& context, SourceSpan span);

// The least restrictive type that holds values of all `types`, if there is one.
std::optional<Type> common_type(const std::vector<Type>& types);

// row.name
Expression make_field_access(Expression row, std::string_view name, SourceSpan span);

// Whether the expression is PROCTIME() itself.
bool is_proctime(const Expression& expression);

}  // namespace millrace
