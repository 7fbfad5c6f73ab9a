#pragma once

#include <string_view>

#include "connectors/lookup/fetcher.h"
#include "functions/evaluator.h"
#include "functions/large_results.h"

namespace millrace {

// Whether a batch, which has rows, can be tried again in parts. One record's rows stay together.
inline bool is_divisible(const Batch& batch) { return batch.origins[0].record != batch.origins.back().record; }

// As Evaluator::evaluate(). If the rows are `divisible`, throws BatchTooLarge rather than make very large results.
inline ColumnPtr evaluate_bounded(Evaluator& evaluator, const Batch& rows, bool divisible, std::string_view column_name,
                                  RowErrors& errors) {
  if (!divisible) {
    return evaluator.evaluate(rows, column_name, errors);
  }
  try {
    const RefuseLargeResults refusing;
    return evaluator.evaluate(rows, column_name, errors);
  } catch (const ResultsTooLarge&) {
    throw BatchTooLarge();
  }
}

}  // namespace millrace
