#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "functions/call.h"
#include "functions/function_registry.h"

namespace millrace {

// A kernel that tells under which settings it was made. The statements of one job may differ in those, and then calls
// that are written alike give other values.
struct SettledKernel {
  Kernel kernel;
  std::string settings;

  Operand operator()(Call& call) const { return kernel(call); }
};

inline Kernel settled(Kernel kernel, const FunctionContext& context, bool fits_strings = false) {
  const auto flag = [](bool set) { return set ? "+" : "-"; };
  return SettledKernel{.kernel = std::move(kernel),
                       .settings = absl::StrCat(flag(context.overflow == Overflow::kFlink), flag(context.legacy_cast),
                                                flag(fits_strings), context.zone.name())};
}

// Empty if the function does not tell.
inline std::string_view settings_of(const BoundFunction& function) {
  const auto* found = function.kernel.target<SettledKernel>();
  return found != nullptr ? std::string_view(found->settings) : "";
}

// Spares a deep expression the stack for one more call at each level.
inline const Kernel& bare_kernel(const BoundFunction& function) {
  const auto* found = function.kernel.target<SettledKernel>();
  return found != nullptr ? found->kernel : function.kernel;
}

}  // namespace millrace
