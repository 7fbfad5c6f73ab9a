#pragma once

#include <optional>
#include <span>
#include <string>

#include "functions/expression.h"

// Spares calls that each read one member of the same JSON text from each scanning all of it.
namespace millrace::json {

// The key, if this is a call that reads nothing of its first argument but that member of the outermost object.
std::optional<std::string> only_member_read(const Expression& term);

// Makes such calls, whose first arguments have the same value, read their member from one more call. That is the same
// in all of them, and pays only if it is computed once.
void read_members_together(std::span<Expression* const> calls);

// Whether this is that one more call, and its text is a column, so that it can fail for no row.
bool scans_a_column(const Expression& term);

}  // namespace millrace::json
