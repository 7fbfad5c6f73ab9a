#pragma once

#include <string>
#include <vector>

#include "planner/binding/bind_context.h"
#include "sql/syntax.h"

namespace millrace {

// `name` is that of the table `input`, if it has one.
NodeId bind_match_recognize(const sql::MatchRecognize& match, NodeId input, std::vector<std::string> name,
                            const BindContext& context);

}  // namespace millrace
