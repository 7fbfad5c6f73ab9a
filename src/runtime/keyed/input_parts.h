#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "core/batch.h"
#include "planner/plan.h"

namespace millrace {

// Gathers some rows of an output for a keyed node, in a batch that is reused for that node's input.
class InputParts {
 public:
  explicit InputParts(const JobPlan& plan) : nodes_(plan.nodes) {}

  // Valid until the next call for that input.
  const Batch& gather(size_t node, size_t input, const Batch& rows, std::span<const uint32_t> some) {
    Batch& part = parts_.try_emplace({node, input}, nodes_[nodes_[node].inputs[input]].schema).first->second;
    part.assign_rows(rows, some);
    return part;
  }

 private:
  const std::vector<PlanNode>& nodes_;
  std::map<std::pair<size_t, size_t>, Batch> parts_;
};

}  // namespace millrace
