#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "functions/function.h"

namespace millrace {

// In a function's name, stands where its arguments are written.
inline constexpr std::string_view kArgumentsMark = "(...";

// As Binding::call(), for a kernel that has taken clauses out of the arguments. They become part of the name, because
// calls with the same name and arguments count as the same value. Each clause begins with a space.
inline Expression call_with_clauses(Binding& binding, std::string_view clauses, Type result, Kernel kernel) {
  const bool is_postfix = binding.definition.notation == Notation::kPostfix;
  const std::string name = is_postfix || clauses.empty() ? absl::StrCat(binding.name, clauses)
                                                         : absl::StrCat(binding.name, kArgumentsMark, clauses, ")");
  const std::string_view plain_name = std::exchange(binding.name, name);
  Expression call = binding.call(std::move(result), std::move(kernel));
  binding.name = plain_name;
  return call;
}

}  // namespace millrace
