#include "planner/logical_plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "functions/function_registry.h"
#include "planner/binding/watermark_calls.h"
#include "planner/conditions.h"
#include "planner/expression_walk.h"
#include "planner/keyed/keyed_operation.h"
#include "planner/window/windowing.h"

namespace millrace {
namespace {

// How many terms a merge of projections may repeat.
constexpr size_t kMaxRepeatedTerms = 1000;
// How many filters in a row may copy from a projection, however long its columns are.
constexpr size_t kFiltersThatMayCopy = 32;
// How often a filter may repeat the columns that it reads, however long they are.
constexpr size_t kRepeatsInFilter = 16;
// How many terms the copies of a filter in the branches of a union may have.
constexpr size_t kMaxTermsBelowUnion = 10'000;
// A longer VALUES list in a union is worth a source of its own, rather than a copy.
constexpr size_t kMaxGatheredRows = 2000;

struct Extent {
  size_t terms = 0;
  size_t depth = 0;
};

Extent measure(const Expression& expression) {
  Extent extent;
  for_each_term(expression, [&](const Expression& /*term*/, size_t depth) {
    ++extent.terms;
    extent.depth = std::max(extent.depth, depth);
  });
  return extent;
}

// What it takes to spell out a projection's columns where others read them.
struct MergeCost {
  size_t copied = 0;
  size_t repeated = 0;  // The part of that which is not a column's first use.
};

// Nothing if that would repeat a random value or nest too deeply.
std::optional<MergeCost> cost_of_merge(const LogicalProject& below, std::span<const Expression> expressions) {
  std::map<size_t, Extent> used;
  MergeCost cost;
  bool mergeable = true;
  for (const Expression& expression : expressions) {
    for_each_term(expression, [&](const Expression& term, size_t depth) {
      if (term.kind != Expression::Kind::kColumn) {
        return;
      }
      const auto [entry, is_first_use] = used.try_emplace(term.column);
      if (is_first_use) {
        entry->second = measure(below.columns[term.column]);
        mergeable &= is_deterministic(below.columns[term.column]);
      } else {
        cost.repeated += entry->second.terms - 1;
      }
      cost.copied += entry->second.terms - 1;
      mergeable &= depth + entry->second.depth <= kMaxExpressionDepth;
    });
  }
  return mergeable ? std::optional(cost) : std::nullopt;
}

// A filter may cost more than a projection, since rows can fail if it stays above. But it must not grow with the square
// of a stack's height, nor double with each view.
bool filter_may_pass(const LogicalProject& project, const MergeCost& cost) {
  const size_t allowance = kMaxRepeatedTerms + (kRepeatsInFilter * (cost.copied - cost.repeated));
  return cost.copied == 0 || (project.terms_in_filters <= kMaxRepeatedTerms && cost.repeated <= allowance);
}

bool is_lookup_or_table_function(const LogicalNode& node) {
  return std::holds_alternative<LogicalLookup>(node.operation) ||
         std::holds_alternative<TableFunctionNode>(node.operation);
}

bool has_random_column(const LogicalNode& node) {
  const auto* project = std::get_if<LogicalProject>(&node.operation);
  return project != nullptr && !std::ranges::all_of(project->columns, is_deterministic);
}

// Two calls of a window function may divide time alike.
bool is_alike(const TimeRole& one, const TimeRole& other) {
  return one == other ||
         (one.kind == other.kind && one.window && other.window && one.window->describe() == other.window->describe());
}

[[noreturn]] void reject_expansion(std::string_view excess, SourceSpan span) {
  throw_invalid(absl::StrCat("with its views and computed columns filled in, ", excess), span);
}

}  // namespace

std::vector<std::string> names_of(const Schema& schema) {
  std::vector<std::string> names;
  for (const Field& field : schema) {
    names.push_back(field.name);
  }
  return names;
}

void LogicalPlan::charge(size_t size, SourceSpan span) {
  size_ += size;
  if (size_ > kMaxSize) {
    reject_expansion(absl::StrCat("the script has more than ", kMaxSize, " columns and terms"), span);
  }
}

std::vector<size_t> LogicalPlan::weigh(const LogicalNode& node) const {
  std::vector<size_t> weights(node.schema.size(), 1);
  if (std::holds_alternative<KeyedNode>(node.operation)) {
    return weights;
  }
  const auto* project = std::get_if<LogicalProject>(&node.operation);
  for (const NodeId input : node.inputs) {
    const std::vector<size_t>& below = entries_[input]->weights;
    for (size_t i = 0; i < weights.size(); ++i) {
      if (project == nullptr) {
        weights[i] = std::max(weights[i], i < below.size() ? below[i] : 1);
        continue;
      }
      weights[i] = 0;
      for_each_term(project->columns[i], [&](const Expression& term, size_t /*depth*/) {
        weights[i] += term.kind == Expression::Kind::kColumn ? below[term.column] : 1;
      });
    }
  }
  return weights;
}

TimeRole LogicalPlan::role_of(const Expression& value, NodeId input) const {
  if (value.kind == Expression::Kind::kColumn) {
    const std::vector<TimeRole>& roles = (*this)[input].roles;
    return value.column < roles.size() ? roles[value.column] : TimeRole();
  }
  return {.kind = is_proctime(value) ? TimeRole::Kind::kProcessingTime : TimeRole::Kind::kNone};
}

std::vector<TimeRole> LogicalPlan::inherited_roles(const LogicalNode& node) const {
  std::vector<TimeRole> roles = node.inputs.empty() ? std::vector<TimeRole>() : (*this)[node.inputs[0]].roles;
  roles.resize(node.schema.size());
  const auto* project = std::get_if<LogicalProject>(&node.operation);
  const auto* values = std::get_if<ValuesNode>(&node.operation);
  for (size_t i = 0; i < roles.size(); ++i) {
    if (project != nullptr) {
      roles[i] = role_of(project->columns[i], node.inputs[0]);
    } else if (values != nullptr &&
               std::ranges::all_of(values->rows, [&](const auto& row) { return is_proctime(row[i]); })) {
      roles[i].kind = TimeRole::Kind::kProcessingTime;
    }
    for (size_t input = 1; input < node.inputs.size(); ++input) {
      if (const TimeRole& other = (*this)[node.inputs[input]].roles[i]; !is_alike(other, roles[i])) {
        roles[i] = {.kind = other.kind == roles[i].kind && other.is_time() ? other.kind : TimeRole::Kind::kNone};
      }
    }
  }
  return roles;
}

NodeId LogicalPlan::add(LogicalNode node, SourceSpan span) {
  charge(node.schema.size() + 1, span);
  if (node.roles.empty() && !std::holds_alternative<KeyedNode>(node.operation)) {
    node.roles = inherited_roles(node);
  }
  Entry entry{.node = std::move(node)};
  entry.reads = entry.node.inputs.empty() ? 1 : 0;
  for (const NodeId input : entry.node.inputs) {
    entry.reads += entries_[input]->reads;
    entry.height = std::max(entry.height, entries_[input]->height + 1);
  }
  if (entry.reads > kMaxReads) {
    reject_expansion(absl::StrCat("this query reads its tables more than ", kMaxReads, " times"), span);
  }
  if (entry.height > kMaxHeight) {
    reject_expansion(absl::StrCat("this query has more than ", kMaxHeight, " steps in a row"), span);
  }
  entry.weights = weigh(entry.node);
  if (std::ranges::any_of(entry.weights, [](size_t weight) { return weight > kMaxWeight; })) {
    reject_expansion(absl::StrCat("a column of this query has more than ", kMaxWeight, " terms"), span);
  }
  entries_.push_back(std::make_unique<Entry>(std::move(entry)));
  return entries_.size() - 1;
}

void LogicalPlan::fill_in(Expression& expression, size_t first, std::span<const Expression> values, SourceSpan span) {
  for_each_term(expression, [&](Expression& term, size_t depth) {
    if (term.kind != Expression::Kind::kColumn || term.column < first) {
      return;
    }
    const Expression& value = values[term.column - first];
    const Extent extent = measure(value);
    if (depth + extent.depth > kMaxExpressionDepth) {
      reject_expansion(absl::StrCat("this applies more than ", kMaxExpressionDepth, " operators to one value"), span);
    }
    charge(extent.terms - 1, span);
    term = value;
  });
}

// What tests only the left side goes below the join, and saves lookups or calls.
NodeId LogicalPlan::filter_join(NodeId input, Expression condition, SourceSpan span) {
  const size_t left_width = (*this)[(*this)[input].inputs[0]].schema.size();
  std::vector<Expression> early;
  std::vector<Expression> late;
  for (Expression& conjunct : split_conjuncts(std::move(condition))) {
    const bool is_early = reads_only_before(conjunct, left_width) && is_deterministic(conjunct);
    (is_early ? early : late).push_back(std::move(conjunct));
  }
  if (!early.empty()) {
    LogicalNode join = (*this)[input];
    join.inputs[0] = filter(join.inputs[0], conjunction(std::move(early)), span);
    input = add(std::move(join), span);
  }
  return late.empty() ? input : plain_filter(input, conjunction(std::move(late)), span);
}

NodeId LogicalPlan::plain_filter(NodeId input, Expression condition, SourceSpan span) {
  return add({.operation = LogicalFilter{std::move(condition)}, .inputs = {input}, .schema = (*this)[input].schema},
             span);
}

// A keyed operation is offered the condition, with that of a filter which it has refused before.
std::optional<NodeId> LogicalPlan::filter_keyed(NodeId input, const Expression& condition, SourceSpan span) {
  const auto* earlier = std::get_if<LogicalFilter>(&(*this)[input].operation);
  const NodeId base = earlier != nullptr ? (*this)[input].inputs[0] : input;
  const auto* keyed = std::get_if<KeyedNode>(&(*this)[base].operation);
  if (keyed == nullptr) {
    return std::nullopt;
  }
  Expression all = earlier != nullptr ? conjunction({earlier->condition, condition}) : condition;
  const std::optional<NodeId> better = keyed->operation->filter(*this, base, all, span);
  return better ? *better : plain_filter(base, std::move(all), span);
}

NodeId LogicalPlan::filter(NodeId input, Expression condition, SourceSpan span) {
  settle_watermark_calls(*this, input, condition, span);
  const LogicalNode& node = (*this)[input];
  // What an earlier filter had to leave above a node must not hold back the conjuncts that can pass it.
  if (const auto* earlier = std::get_if<LogicalFilter>(&node.operation)) {
    const LogicalNode& base = (*this)[node.inputs[0]];
    if ((is_lookup_or_table_function(base) || has_random_column(base)) && is_deterministic(earlier->condition)) {
      charge(measure(earlier->condition).terms, span);
      return filter(node.inputs[0], conjunction({earlier->condition, std::move(condition)}), span);
    }
  }
  if (is_lookup_or_table_function(node)) {
    return filter_join(input, std::move(condition), span);
  }
  if (std::holds_alternative<UnionNode>(node.operation)) {
    if (const size_t terms = measure(condition).terms; terms * entries_[input]->reads <= kMaxTermsBelowUnion) {
      LogicalNode all = node;
      for (NodeId& branch : all.inputs) {
        charge(terms, span);
        branch = filter(branch, condition, span);
      }
      return add(std::move(all), span);
    }
  }
  if (const std::optional<NodeId> better = filter_keyed(input, condition, span)) {
    return *better;
  }
  const auto* project = std::get_if<LogicalProject>(&node.operation);
  if (project == nullptr) {
    return plain_filter(input, std::move(condition), span);
  }
  if (has_random_column(node)) {
    // A condition on a random value stays above it, but need not hold back the others, such as the bound of a Top-N.
    std::vector<Expression> early;
    std::vector<Expression> late;
    for (Expression& conjunct : split_conjuncts(condition)) {
      bool repeatable = true;
      for_each_column(conjunct,
                      [&](const Expression& term) { repeatable &= is_deterministic(project->columns[term.column]); });
      (repeatable ? early : late).push_back(std::move(conjunct));
    }
    if (!early.empty() && !late.empty()) {
      return plain_filter(filter(input, conjunction(std::move(early)), span), conjunction(std::move(late)), span);
    }
  }
  const std::optional<MergeCost> cost = cost_of_merge(*project, {&condition, 1});
  if (!cost || !filter_may_pass(*project, *cost)) {
    return plain_filter(input, std::move(condition), span);
  }
  fill_in(condition, 0, project->columns, span);
  const size_t counted = std::min(cost->copied, kMaxRepeatedTerms / kFiltersThatMayCopy);
  const NodeId filtered = filter(node.inputs[0], std::move(condition), span);
  for (const Expression& column : project->columns) {
    charge(measure(column).terms - 1, span);
  }
  return add({.operation = LogicalProject{project->columns, project->terms_in_filters + counted},
              .inputs = {filtered},
              .schema = node.schema,
              .roles = node.roles},
             span);
}

NodeId LogicalPlan::project(NodeId input, std::vector<Expression> columns, std::vector<std::string> names,
                            SourceSpan span, std::vector<TimeRole> roles) {
  Schema schema;
  roles.resize(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    settle_watermark_calls(*this, input, columns[i], span);
    roles[i] = roles[i].kind == TimeRole::Kind::kNone ? role_of(columns[i], input) : roles[i];
    schema.push_back({.name = std::move(names[i]), .type = columns[i].type});
  }
  size_t terms_in_filters = 0;
  const auto* below = std::get_if<LogicalProject>(&(*this)[input].operation);
  const std::optional<MergeCost> cost = below != nullptr ? cost_of_merge(*below, columns) : std::nullopt;
  if (cost && cost->repeated <= kMaxRepeatedTerms) {
    for (Expression& column : columns) {
      fill_in(column, 0, below->columns, span);
    }
    terms_in_filters = below->terms_in_filters;
    input = (*this)[input].inputs[0];
  }
  return add({.operation = LogicalProject{std::move(columns), terms_in_filters},
              .inputs = {input},
              .schema = std::move(schema),
              .roles = std::move(roles)},
             span);
}

bool LogicalPlan::gather_values(NodeId input, ValuesNode& all, SourceSpan span) {
  const auto* project = std::get_if<LogicalProject>(&(*this)[input].operation);
  const LogicalNode* below = project != nullptr ? &(*this)[(*this)[input].inputs[0]] : nullptr;
  const auto* values = below != nullptr ? std::get_if<ValuesNode>(&below->operation) : nullptr;
  const auto only_converts = [&](const Expression& column) {
    return reads_only_before(column, 0) || measure(column).terms <= 2;
  };
  const auto can_repeat = [](const std::vector<Expression>& row) { return std::ranges::all_of(row, is_deterministic); };
  if (values == nullptr || values->rows.size() > kMaxGatheredRows ||
      !std::ranges::all_of(project->columns, only_converts) || !std::ranges::all_of(values->rows, can_repeat)) {
    return false;
  }
  for (const std::vector<Expression>& row : values->rows) {
    for (Expression& column : all.rows.emplace_back(project->columns)) {
      charge(below->schema.empty() ? 0 : measure(column).terms, span);
      fill_in(column, 0, row, span);
    }
  }
  return true;
}

// Each ValuesNode is a source of the job, with a thread, so those of the branches are gathered in one.
NodeId LogicalPlan::union_all(const std::vector<NodeId>& inputs, const Schema& schema, SourceSpan span) {
  ValuesNode constants;
  std::vector<NodeId> branches;
  for (const NodeId input : inputs) {
    if (!gather_values(input, constants, span)) {
      branches.push_back(input);
    }
  }
  if (!constants.rows.empty()) {
    branches.push_back(add({.operation = std::move(constants), .schema = schema}, span));
  }
  return branches.size() == 1 ? branches[0]
                              : add({.operation = UnionNode{}, .inputs = branches, .schema = schema}, span);
}

std::vector<Expression> LogicalPlan::columns_of(NodeId id) const {
  std::vector<Expression> columns;
  for (const Field& field : (*this)[id].schema) {
    columns.push_back(column_reference(columns.size(), field.type));
  }
  return columns;
}

}  // namespace millrace
