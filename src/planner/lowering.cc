#include "planner/lowering.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "planner/binding/watermark_calls.h"
#include "planner/expression_walk.h"
#include "planner/keyed/keyed_operation.h"
#include "planner/push_down.h"

namespace millrace {
namespace {

// Columns of a logical node.
using Columns = std::set<size_t>;

size_t position_in(const Columns& columns, size_t column) {
  return std::distance(columns.begin(), columns.lower_bound(column));
}

// The plan node that gives a logical node's rows.
struct Lowered {
  size_t node = 0;
  std::map<size_t, size_t> positions;  // Where each needed column is in it.
};

class Lowering {
 public:
  Lowering(const LogicalPlan& plan, Changelogs& changelogs) : plan_(plan), changelogs_(changelogs) {}

  std::vector<PlanNode> run(std::span<const NodeId> roots) && {
    for (const NodeId root : roots) {
      for (size_t column = 0; column < plan_[root].schema.size(); ++column) {
        states_[root].needed.insert(column);
      }
    }
    mark_all();
    for (auto& [id, state] : states_) {
      if (!is_part_of_its_reader(id)) {
        state.lowered =
            std::visit([&](const auto& operation) { return lower(operation, id, state.needed); }, plan_[id].operation);
      }
    }
    return std::move(nodes_);
  }

  NeededColumns needed_for(NodeId node, std::span<const size_t> read) && {
    states_[node].needed.insert_range(read);
    mark_all();
    NeededColumns needed;
    for (auto& [id, state] : states_) {
      needed.emplace(id, std::move(state.needed));
    }
    return needed;
  }

 private:
  struct State {
    Columns needed;
    RowDemand demand;
    size_t readers = 0;
    bool read_by_projection = false;
    bool needs_watermarks = false;
    bool needs_before = false;  // Whether a reader needs the -U of an update that keeps its key.
    Lowered lowered;
  };

  // A node's readers come after it, so going backwards meets it once all of them have said what they need.
  void mark_all() {
    for (auto state = states_.end(); state != states_.begin();) {
      --state;
      mark_own(state->first, state->second);
      mark_inputs(plan_[state->first], state->second);
    }
  }

  // The columns of its own that a node reads, whether or not it passes them on.
  static Columns columns_read(const LogicalNode& node) {
    Columns read;
    const auto add = [&](const Expression& column) { read.insert(column.column); };
    if (const auto* filter = std::get_if<LogicalFilter>(&node.operation)) {
      for_each_column(filter->condition, add);
    } else if (const auto* function = std::get_if<TableFunctionNode>(&node.operation)) {
      for_each_column(function->rows, add);
    } else if (const auto* lookup = std::get_if<LogicalLookup>(&node.operation)) {
      read.insert_range(lookup->probes);
      if (lookup->condition) {
        for_each_column(*lookup->condition, add);
      }
    }
    return read;
  }

  bool gives_upserts(NodeId id) const { return changelogs_.of(id).mode == Changes::Mode::kUpserts; }

  // Adds the columns that a node gives for its own sake.
  void mark_own(NodeId id, State& state) const {
    if (const auto* upserts = std::get_if<UpsertsNode>(&plan_[id].operation)) {
      state.needed.insert_range(upserts->key);
    }
    const auto* scan = std::get_if<LogicalScan>(&plan_[id].operation);
    if (scan != nullptr && gives_upserts(id)) {
      state.needed.insert_range(scan->table.primary_key);
    }
    if (scan != nullptr && scan->event_time && state.needs_watermarks) {
      for (const Expression* value : {&scan->event_time->time, &scan->event_time->watermark}) {
        for_each_column(*value, [&](const Expression& term) { state.needed.insert(term.column); });
      }
      state.needed.erase(plan_[id].schema.size());
    }
  }

  void mark_inputs(const LogicalNode& node, const State& own) {
    const auto* project = std::get_if<LogicalProject>(&node.operation);
    const auto* keyed = std::get_if<KeyedNode>(&node.operation);
    Columns read = columns_read(node);
    for (const size_t column : own.needed) {
      if (project != nullptr) {
        for_each_column(project->columns[column], [&](const Expression& term) { read.insert(term.column); });
      } else {
        read.insert(column);
      }
    }
    const RowDemand demand = demand_on_input(plan_, node, own.demand);
    for (const NodeId input : node.inputs) {
      State& state = states_[input];
      state.demand = ++state.readers == 1 ? demand : either(state.demand, demand);
      state.read_by_projection = project != nullptr;
      state.needs_watermarks |=
          own.needs_watermarks || reads_watermark(node) || (keyed != nullptr && keyed->operation->uses_event_time());
      state.needs_before |= project != nullptr ? own.needs_before : needs_before(node);
      if (keyed == nullptr) {
        state.needed.insert(read.begin(), read.lower_bound(plan_[input].schema.size()));
      }
    }
    for (size_t i = 0; keyed != nullptr && i < node.inputs.size(); ++i) {
      states_[node.inputs[i]].needed.insert_range(keyed_input(node, i, own.needed));
    }
  }

  bool needs_before(const LogicalNode& reader) const {
    const auto* upserts = std::get_if<UpsertsNode>(&reader.operation);
    return upserts == nullptr || !changelogs_.of(reader.inputs[0]).is_key(upserts->key);
  }

  // The columns of one input that a keyed node needs, to give `needed`.
  Columns keyed_input(const LogicalNode& node, size_t input, const Columns& needed) const {
    const std::vector<KeyedInput>& inputs = std::get<KeyedNode>(node.operation).inputs;
    const auto carried = [&](size_t index) {
      return plan_[node.inputs[index]].schema.size() - inputs[index].working_columns;
    };
    size_t first = 0;
    for (size_t before = 0; before < input; ++before) {
      first += carried(before);
    }
    Columns columns(std::from_range, column_range(0, inputs[input].working_columns));
    for (auto column = needed.lower_bound(first); column != needed.lower_bound(first + carried(input)); ++column) {
      columns.insert(inputs[input].working_columns + *column - first);
    }
    return columns;
  }

  bool is_part_of_its_reader(NodeId id) const {
    const State& state = states_.at(id);
    return std::holds_alternative<LogicalFilter>(plan_[id].operation) && state.readers == 1 && state.read_by_projection;
  }

  const Lowered& lowered(NodeId id) const { return states_.at(id).lowered; }

  static Schema narrow(const Schema& schema, const Columns& columns) {
    Schema narrowed;
    for (const size_t column : columns) {
      narrowed.push_back(schema[column]);
    }
    return narrowed;
  }

  // Adds a node that gives exactly `columns` of a logical node's `schema`.
  Lowered emit(decltype(PlanNode::operation) operation, std::vector<size_t> inputs, const Schema& schema,
               const Columns& columns) {
    nodes_.push_back(
        {.operation = std::move(operation), .inputs = std::move(inputs), .schema = narrow(schema, columns)});
    Lowered result{.node = nodes_.size() - 1};
    for (const size_t column : columns) {
      result.positions.emplace(column, result.positions.size());
    }
    return result;
  }

  // `calc` refers to the columns of the logical node `input`, and gives `columns` of the node `id`.
  Lowered emit_calc(CalcNode calc, NodeId input, NodeId id, const Columns& columns) {
    if (gives_upserts(id)) {
      calc.upsert_key.emplace();
      for (const size_t column : columns) {
        calc.upsert_key->push_back(changelogs_.of(id).roles[column] != Changes::kNoRole);
      }
    }
    const Lowered& source = lowered(input);
    const auto renumber = [&](Expression& column) { column.column = source.positions.at(column.column); };
    for (Expression& projection : calc.projections) {
      for_each_column(projection, renumber);
    }
    if (calc.filter) {
      for_each_column(*calc.filter, renumber);
    }
    return emit(std::move(calc), {source.node}, plan_[id].schema, columns);
  }

  static std::vector<Expression> references(const Schema& schema, const Columns& columns) {
    std::vector<Expression> projections;
    for (const size_t column : columns) {
      projections.push_back(column_reference(column, schema[column].type));
    }
    return projections;
  }

  // A node that gives these columns of `id` in order, and no others.
  size_t exactly(NodeId id, const Columns& columns) {
    const Lowered& source = lowered(id);
    size_t position = 0;
    const bool fits =
        nodes_[source.node].schema.size() == columns.size() &&
        std::ranges::all_of(columns, [&](size_t column) { return source.positions.at(column) == position++; });
    const Schema& schema = plan_[id].schema;
    return fits ? source.node : emit_calc({.projections = references(schema, columns)}, id, id, columns).node;
  }

  std::string claim_state_key(const std::string& name) {
    std::string key = name;
    for (size_t& number = key_numbers_[name]; !state_keys_.insert(key).second;) {
      key = absl::StrCat(name, "#", 2 + number++);
    }
    return key;
  }

  Lowered lower(const LogicalScan& scan, NodeId id, const Columns& needed) {
    ScanNode narrowed{.source = {.table = scan.table}, .state_key = claim_state_key(scan.table.name)};
    const size_t physical_count = scan.table.columns.size();
    for (const size_t column : needed) {
      if (column < physical_count) {
        narrowed.source.wanted.push_back(column);
      } else {
        narrowed.source.metadata.push_back(scan.metadata[column - physical_count]);
      }
    }
    if (scan.event_time && states_.at(id).needs_watermarks) {
      require_own_watermark(*scan.event_time, scan.table);
      narrowed.event_time = scan.event_time;
      // The time comes after the last column.
      const auto renumber = [&](Expression& term) { term.column = position_in(needed, term.column); };
      for_each_column(narrowed.event_time->time, renumber);
      for_each_column(narrowed.event_time->watermark, renumber);
    }
    // An update that fails a filter still has to delete its key, and any row moves the watermark.
    if (!gives_upserts(id) && !narrowed.event_time) {
      narrowed.source.filters = states_.at(id).demand.filters;
      narrowed.source.limit = states_.at(id).demand.limit;
    }
    return emit(std::move(narrowed), {}, plan_[id].schema, needed);
  }

  Lowered lower(const ValuesNode& values, NodeId id, const Columns& needed) {
    ValuesNode narrowed;
    for (const std::vector<Expression>& row : values.rows) {
      narrowed.rows.emplace_back();
      for (const size_t column : needed) {
        narrowed.rows.back().push_back(row[column]);
      }
    }
    return emit(std::move(narrowed), {}, plan_[id].schema, needed);
  }

  Lowered lower(const LogicalFilter& filter, NodeId id, const Columns& needed) {
    return emit_calc({.filter = filter.condition, .projections = references(plan_[id].schema, needed)},
                     plan_[id].inputs[0], id, needed);
  }

  Lowered lower(const LogicalProject& project, NodeId id, const Columns& needed) {
    CalcNode calc;
    for (const size_t column : needed) {
      calc.projections.push_back(project.columns[column]);
    }
    NodeId input = plan_[id].inputs[0];
    if (is_part_of_its_reader(input)) {
      calc.filter = std::get<LogicalFilter>(plan_[input].operation).condition;
      input = plan_[input].inputs[0];
    }
    const auto is_column = [](const Expression& projection) { return projection.kind == Expression::Kind::kColumn; };
    if (calc.filter || !std::ranges::all_of(calc.projections, is_column)) {
      return emit_calc(std::move(calc), input, id, needed);
    }
    // Nothing is computed, so its readers can pick from the input themselves.
    Lowered picked{.node = lowered(input).node};
    for (const size_t column : needed) {
      picked.positions[column] = lowered(input).positions.at(project.columns[column].column);
    }
    return picked;
  }

  Lowered lower(const LogicalLookup& lookup, NodeId id, const Columns& needed) {
    const NodeId input = plan_[id].inputs[0];
    const Lowered& left = lowered(input);
    const size_t left_width = plan_[input].schema.size();
    LookupNode join{.lookup = {.table = lookup.table, .keys = lookup.keys},
                    .condition = lookup.condition,
                    .left_outer = lookup.left_outer,
                    .upserts = gives_upserts(id)};
    Columns used = columns_read(plan_[id]);
    used.insert_range(needed);
    std::map<size_t, size_t> positions = left.positions;
    for (auto column = used.lower_bound(left_width); column != used.end(); ++column) {
      positions[*column] = nodes_[left.node].schema.size() + join.lookup.wanted.size();
      join.lookup.wanted.push_back(*column - left_width);
    }
    for (const size_t column : lookup.probes) {
      join.probes.push_back(positions.at(column));
    }
    for (const size_t column : needed) {
      join.outputs.push_back(positions.at(column));
    }
    if (join.condition) {
      for_each_column(*join.condition, [&](Expression& term) { term.column = positions.at(term.column); });
    }
    return emit(std::move(join), {left.node}, plan_[id].schema, needed);
  }

  Lowered lower(TableFunctionNode function, NodeId id, const Columns& needed) {
    const NodeId input = plan_[id].inputs[0];
    const Lowered& left = lowered(input);
    const size_t left_width = plan_[input].schema.size();
    for_each_column(function.rows, [&](Expression& term) { term.column = left.positions.at(term.column); });
    for (const size_t column : needed) {
      function.outputs.push_back(column < left_width ? left.positions.at(column)
                                                     : nodes_[left.node].schema.size() + column - left_width);
    }
    function.upserts = gives_upserts(id);
    return emit(std::move(function), {left.node}, plan_[id].schema, needed);
  }

  Lowered lower(LimitNode limit, NodeId id, const Columns& needed) {
    limit.state_key = absl::StrCat("LIMIT #", ++limits_);
    return pass_on(std::move(limit), id, needed);
  }

  Lowered lower(UpsertsNode upserts, NodeId id, const Columns& needed) {
    for (size_t& column : upserts.key) {
      column = position_in(needed, column);
    }
    return pass_on(std::move(upserts), id, needed);
  }

  Lowered lower(KeyedNode keyed, NodeId id, const Columns& needed) {
    const LogicalNode& node = plan_[id];
    std::vector<size_t> inputs;
    for (KeyedInput& input : keyed.inputs) {
      const NodeId below = node.inputs[inputs.size()];
      input.updates = changelogs_.of(below).updates();
      input.unique_by_key = changelogs_.of_keyed_input(below).holds_key(column_range(0, input.key_columns));
      inputs.push_back(exactly(below, keyed_input(node, inputs.size(), needed)));
    }
    Columns given = needed;
    for (size_t own = 0, first = node.schema.size() - keyed.wanted.size(); own < keyed.wanted.size(); ++own) {
      keyed.wanted[own] = !given.insert(first + own).second;
    }
    keyed.operation->check_wanted(keyed);
    const Changes& changes = changelogs_.of(id);
    std::vector<size_t> key = changes.key_columns();
    std::erase_if(key, [&](size_t column) { return !given.contains(column); });
    if (changes.holds_key(key)) {
      std::ranges::transform(key, std::back_inserter(keyed.key),
                             [&](size_t column) { return position_in(given, column); });
    }
    keyed.gives_before = states_.at(id).needs_before;
    keyed.state_key = claim_state_key(absl::StrCat("@", keyed.operation->name()));
    return emit(std::move(keyed), std::move(inputs), node.schema, given);
  }

  Lowered lower(SinkNode sink, NodeId id, const Columns& needed) {
    sink.state_key = claim_state_key(sink.sink.table.name);
    return pass_on(std::move(sink), id, needed);
  }
  Lowered lower(const UnionNode& all, NodeId id, const Columns& needed) { return pass_on(all, id, needed); }
  Lowered lower(const ResultNode& result, NodeId id, const Columns& needed) { return pass_on(result, id, needed); }

  // For an operation whose inputs have its own columns.
  Lowered pass_on(decltype(PlanNode::operation) operation, NodeId id, const Columns& needed) {
    std::vector<size_t> inputs;
    for (const NodeId input : plan_[id].inputs) {
      inputs.push_back(exactly(input, needed));
    }
    return emit(std::move(operation), std::move(inputs), plan_[id].schema, needed);
  }

  const LogicalPlan& plan_;
  Changelogs& changelogs_;
  std::map<NodeId, State> states_;  // Of the nodes that the job uses.
  std::vector<PlanNode> nodes_;
  std::set<std::string> state_keys_;
  std::map<std::string, size_t> key_numbers_;
  size_t limits_ = 0;
};

}  // namespace

std::vector<PlanNode> lower(const LogicalPlan& plan, Changelogs& changelogs, std::span<const NodeId> roots) {
  return Lowering(plan, changelogs).run(roots);
}

NeededColumns needed_columns(const LogicalPlan& plan, Changelogs& changelogs, NodeId node,
                             std::span<const size_t> read) {
  return Lowering(plan, changelogs).needed_for(node, read);
}

}  // namespace millrace
