#pragma once

#include <memory>
#include <span>

#include "operators/operator.h"
#include "planner/plan.h"

namespace millrace {

class SharedValues;

// Filters and projects. Its process() throws BatchTooLarge if the computed values are too large for one batch.
std::unique_ptr<Operator> make_calc(const CalcNode& calc, const Schema& input, const Schema& output);
// The same for a member of a family, which has no upsert_key. All must be rolled back before the family's next batch.
std::unique_ptr<Operator> make_sharing_calc(const CalcNode& calc, const Schema& input, const Schema& output,
                                            std::shared_ptr<SharedValues> family, size_t member);

// Reports each NULL in a NOT NULL column of `schema`. Of a delete, only the columns in `key` count.
void check_not_null(const Schema& schema, std::span<const size_t> key, const Batch& batch, RowErrors& errors);

}  // namespace millrace
