#pragma once

#include <optional>

#include "planner/binding/bind_context.h"
#include "planner/plan.h"

namespace millrace {

// The sink for the table that 'errors.dead-letter.table' names, if it is set. Throws if the table cannot serve.
std::optional<SinkNode> bind_dead_letters(const BindContext& context);

}  // namespace millrace
