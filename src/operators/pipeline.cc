#include "operators/pipeline.h"

#include <algorithm>
#include <utility>

#include "connectors/lookup/fetcher.h"
#include "operators/calc.h"
#include "operators/lookup_join.h"
#include "operators/shared_values.h"
#include "operators/surviving_match.h"
#include "operators/table_function.h"
#include "operators/upserts.h"
#include "operators/watermark_calc.h"

namespace millrace {
namespace {

// Where the primary key is among the columns that a scan gives.
std::vector<size_t> wanted_key(const SourceSpec& source) {
  std::vector<size_t> key;
  for (size_t i = 0; i < source.wanted.size(); ++i) {
    if (std::ranges::contains(source.table.primary_key, source.wanted[i])) {
      key.push_back(i);
    }
  }
  return key;
}

}  // namespace

SharedState::SharedState(const JobPlan& plan, const std::map<size_t, Dimension>& tables, const Counters& stored,
                         std::stop_token reading_stop)
    : dimensions(tables), stop(std::move(reading_stop)), node_rows(plan.nodes.size()), exhausted(plan.nodes.size()) {
  for (size_t node = 0; node < plan.nodes.size(); ++node) {
    if (const auto* limit = std::get_if<LimitNode>(&plan.nodes[node].operation)) {
      limits.try_emplace(node, *limit, stored);
    }
  }
}

Pipeline::Pipeline(const JobPlan& plan, size_t source, SharedState& shared) : shared_(shared) {
  std::vector<std::vector<std::pair<size_t, size_t>>> consumers(plan.nodes.size());  // Nodes, and which input it is.
  for (size_t node = source; node < plan.nodes.size(); ++node) {
    for (size_t i = 0; i < plan.nodes[node].inputs.size(); ++i) {
      consumers[plan.nodes[node].inputs[i]].emplace_back(node, i);
    }
  }
  add_step(plan, source, 0);
  for (size_t step = 0; step < steps_.size(); ++step) {
    if (steps_[step].is_output) {
      continue;
    }
    for (const auto& [node, input] : consumers[steps_[step].node]) {
      add_step(plan, node, step);
      if (std::holds_alternative<KeyedNode>(plan.nodes[node].operation)) {
        steps_.back().is_output = true;
        steps_.back().keyed_input = input;
      }
    }
  }
  add_families(plan);
}

// Gives their operators to the Calcs that have none yet.
void Pipeline::add_families(const JobPlan& plan) {
  struct Family {
    std::vector<FamilyMember> members;
    std::vector<size_t> steps;
  };
  struct Place {
    size_t family;  // The step whose batch it gets.
    std::optional<size_t> member;
  };
  std::map<size_t, Family> families;
  std::vector<Place> places;
  for (const Step& step : steps_) {
    const auto* calc = std::get_if<CalcNode>(&plan.nodes[step.node].operation);
    if (calc == nullptr || step.operation) {
      places.push_back({.family = places.size()});
      continue;
    }
    const Place input = places[step.input];
    Family& family = families[input.family];
    family.steps.push_back(places.size());
    places.push_back({.family = input.family, .member = family.members.size()});
    family.members.push_back({.calc = *calc, .parent = input.member});
  }
  for (auto& [first, family] : families) {
    const auto shared = std::make_shared<SharedValues>(family.members);
    for (size_t i = 0; i < family.steps.size(); ++i) {
      Step& step = steps_[family.steps[i]];
      const PlanNode& node = plan.nodes[step.node];
      step.operation =
          make_sharing_calc(family.members[i].calc, plan.nodes[node.inputs.front()].schema, node.schema, shared, i);
    }
  }
}

void Pipeline::add_step(const JobPlan& plan, size_t node, size_t input) {
  const auto& operation = plan.nodes[node].operation;
  Step step{.node = node,
            .input = input,
            .operation = make_operator(plan, node),
            .is_output = std::holds_alternative<ResultNode>(operation)};
  if (const auto* scan = std::get_if<ScanNode>(&operation)) {
    step.declared = batch_schema(scan->source);
    step.key = wanted_key(scan->source);
  } else if (const auto* sink = std::get_if<SinkNode>(&operation)) {
    step.declared = batch_schema(sink->sink);
    step.is_output = true;
  }
  steps_.push_back(std::move(step));
}

// Null for a node that passes its rows on as they are, and for those that add_families() serves.
std::unique_ptr<Operator> Pipeline::make_operator(const JobPlan& plan, size_t node) {
  const auto& [operation, inputs, schema] = plan.nodes[node];
  if (const auto* calc = std::get_if<CalcNode>(&operation); calc != nullptr && reads_watermark(*calc)) {
    watermarks_ = watermarks_ ? watermarks_ : std::make_shared<RowWatermarks>();
    return make_watermark_calc(*calc, plan.nodes[inputs.front()].schema, schema, *watermarks_);
  }
  if (const auto* calc = std::get_if<CalcNode>(&operation); calc != nullptr && calc->upsert_key) {
    return make_calc(*calc, plan.nodes[inputs.front()].schema, schema);
  }
  if (const auto* join = std::get_if<LookupNode>(&operation)) {
    looks_up_ = true;
    return make_lookup_join(*join, plan.nodes[inputs.front()].schema,
                            shared_.dimensions.at(node).make_fetcher(shared_.stop));
  }
  if (const auto* function = std::get_if<TableFunctionNode>(&operation)) {
    return make_table_function(*function, plan.nodes[inputs.front()].schema, schema);
  }
  if (const auto* upserts = std::get_if<UpsertsNode>(&operation)) {
    return make_upserts(upserts->key, schema);
  }
  if (std::holds_alternative<LimitNode>(operation)) {
    counts_ = true;
    return shared_.limits.at(node).make_operator(schema);
  }
  if (const auto* sink = std::get_if<SinkNode>(&operation); sink != nullptr && sink->sink.updating && looks_up_) {
    return make_surviving_match(sink->sink.table.primary_key, schema);
  }
  return nullptr;
}

std::unique_lock<std::recursive_mutex> Pipeline::take_turn() const {
  return counts_ ? std::unique_lock(shared_.limits_mutex) : std::unique_lock<std::recursive_mutex>();
}

void Pipeline::start(const Batch& batch, RowErrors& errors) {
  roll_back();
  set_result(steps_.front(), batch, errors);
  try {
    run_steps(false, errors);
  } catch (const BatchTooLarge&) {
    too_large_ = true;
  }
}

const std::vector<Pipeline::Output>& Pipeline::finish(RowErrors& errors) {
  if (too_large_) {
    throw BatchTooLarge();
  }
  run_steps(true, errors);
  outputs_.clear();
  for (const Step& step : steps_) {
    if (step.is_output && step.result->rows() > 0) {
      outputs_.push_back({.node = step.node, .batch = step.result, .keyed_input = step.keyed_input});
    }
  }
  return outputs_;
}

void Pipeline::run_steps(bool may_wait, RowErrors& errors) {
  for (Step& step : steps_) {
    const Batch* input = steps_[step.input].result;
    if (step.result != nullptr || input == nullptr) {
      continue;
    }
    // An empty batch is passed on untouched, whatever its columns.
    if (!step.operation || input->rows() == 0) {
      set_result(step, *input, errors);
      continue;
    }
    const bool waits = !std::exchange(step.prepared, true) && step.operation->prepare(*input);
    if (may_wait || !waits) {
      set_result(step, step.operation->process(*input, errors), errors);
    }
  }
}

void Pipeline::set_result(Step& step, const Batch& result, RowErrors& errors) {
  step.result = &result;
  if (result.rows() > 0) {
    check_not_null(step.declared, step.key, result, errors);
  }
}

void Pipeline::commit(Counters& moved) {
  for (const Step& step : steps_) {
    if (step.operation) {
      step.operation->commit(moved);
    }
    if (!step.is_output && step.result != nullptr) {
      shared_.node_rows[step.node] += step.result->rows();
    }
  }
}

void Pipeline::roll_back() {
  too_large_ = false;
  for (Step& step : steps_) {
    step.prepared = false;
    step.result = nullptr;
    if (step.operation) {
      step.operation->roll_back();
    }
  }
}

bool Pipeline::exhausted() const {
  if (shared_.limits.empty()) {
    return false;
  }
  std::vector<bool> dry(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    dry[i] = dry[step.input] || (step.operation && step.operation->exhausted()) ||
             (step.keyed_input && shared_.exhausted[step.node]);
    if (step.is_output && !dry[i]) {
      return false;
    }
  }
  return true;
}

}  // namespace millrace
