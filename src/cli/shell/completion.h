#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "planner/binding/bind_context.h"

namespace millrace {

struct Completion {
  size_t typed_bytes = 0;          // How much of the text before the cursor the candidates replace.
  std::vector<std::string> words;  // In order.
};

// What may stand at the cursor, which is between the two parts of a statement.
Completion complete(std::string_view before, std::string_view after, const BindContext& context);

}  // namespace millrace
