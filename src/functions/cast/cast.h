#pragma once

#include <string_view>

#include "core/parse_value.h"
#include "functions/call.h"
#include "functions/function_registry.h"

// The kernels behind CAST. Each function gives an empty kernel for a pair of types that SQL does not convert.
namespace millrace {

struct CastRules {
  const FunctionContext& context;
  bool fit_strings = true;  // Pad and trim to the target's length.
};

Kernel cast_to_number_or_boolean(const Type& from, const Type& to, const CastRules& rules);
Kernel cast_to_time(const Type& from, const Type& to, const CastRules& rules);
Kernel cast_to_string(const Type& from, const Type& to, const CastRules& rules);

// A whole date, with a whole time of day or none. Parts may have one digit.
[[nodiscard]] Parsed parse_whole_timestamp(std::string_view text, Timestamp& wall);

inline constexpr Failure kMalformedCast{"cannot cast $2 to $1"};
inline constexpr Failure kCastOutOfRange{"cannot cast $2 to $1: it is out of range"};

}  // namespace millrace
