#include "runtime/keyed/ended_sources.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "planner/keyed/keyed_operation.h"
#include "runtime/watermarks/watermark_merger.h"

namespace millrace {
namespace {

const KeyedNode* first_ended_step(const JobPlan& plan, size_t source, const KeyedState& stored) {
  std::vector<bool> reached(plan.nodes.size());
  reached[source] = true;
  for (size_t node = source + 1; node < plan.nodes.size(); ++node) {
    reached[node] = std::ranges::any_of(plan.nodes[node].inputs, [&](size_t input) { return reached[input]; });
    const auto* keyed = std::get_if<KeyedNode>(&plan.nodes[node].operation);
    if (reached[node] && keyed != nullptr && stored.operators.at(keyed->state_key).watermark == kEndOfTime) {
      return keyed;
    }
  }
  return nullptr;
}

}  // namespace

bool has_ended_for_good(const JobPlan& plan, const JobSource& source, const KeyedState& stored) {
  const KeyedNode* step = first_ended_step(plan, source.node, stored);
  if (step == nullptr) {
    return false;
  }
  // A LIMIT ends an endless source too.
  const auto is_limit = [](const PlanNode& node) { return std::holds_alternative<LimitNode>(node.operation); };
  if (!source.source->bounded() && std::ranges::none_of(plan.nodes, is_limit)) {
    throw_failed(absl::StrCat(source.title, " ended in an earlier run, so ", step->operation->name(),
                              " has given its final results. Undo the edit that "
                              "made the source endless, or discard the state with --fresh"));
  }
  // An endless job has no next run to leave the new rows to.
  return plan.bounded;
}

}  // namespace millrace
