#include "planner/join/join_as_of.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "planner/binding/expression_binder.h"
#include "planner/binding/lookup_binder.h"
#include "planner/conditions.h"
#include "planner/join/join_conditions.h"
#include "planner/keyed/steady_retractions.h"
#include "planner/rank/top_n.h"

namespace millrace {
namespace {

// Whether a value is an event time, or was one before it passed a regular join.
bool stems_from_event_time(const LogicalPlan& plan, const Expression& value, NodeId id) {
  if (value.kind != Expression::Kind::kColumn || plan.role_of(value, id).is_time()) {
    return plan.role_of(value, id).kind == TimeRole::Kind::kEventTime;
  }
  const LogicalNode& node = plan[id];
  if (const auto* project = std::get_if<LogicalProject>(&node.operation)) {
    return stems_from_event_time(plan, project->columns[value.column], node.inputs[0]);
  }
  const auto* keyed = std::get_if<KeyedNode>(&node.operation);
  if (keyed != nullptr ? keyed_as<JoinOperation>(node) == nullptr : node.inputs.size() != 1) {
    return false;
  }
  for (size_t column = value.column, side = 0; side < node.inputs.size(); ++side) {
    const size_t width = plan[node.inputs[side]].schema.size();
    column += keyed != nullptr ? keyed->inputs[side].working_columns : 0;
    if (column < width) {
      return stems_from_event_time(plan, column_reference(column, value.type), node.inputs[side]);
    }
    column -= width;
  }
  return false;
}

class TemporalBinder {
 public:
  TemporalBinder(JoinRequest request, SourceSpan table_span, const BindContext& context)
      : request_(std::move(request)),
        table_span_(table_span),
        context_(context),
        plan_(context.plan),
        left_width_(plan_[request_.left].schema.size()),
        view_(take_view_apart(plan_, request_.right, table_span)),
        sides_{{.node = request_.left, .carried = true, .keeps_time = true},
               {.node = request_.right,
                .carried = true,
                .padded = request_.kind == JoinKind::kLeft,
                .ttl_millis = context.settings.state_ttl_millis()}} {
    join_->rule.kind = request_.kind;
  }

  NodeId bind(const Expression& time) && {
    for (const size_t column : primary_key()) {
      take_key(column);
    }
    join_->keeps_versions =
        !plan_.role_of(time, request_.left).is_time() ||
        (steadies_retractions(context_.settings) && known_changes(request_.left, context_).updates());
    sides_[kLeftSide].working.push_back(time);
    sides_[kRightSide].working.push_back(version_time(time.type));
    const bool is_filtered = !view_.conditions.empty();
    if (is_filtered) {
      test_filters_in_join();
    }
    set_condition(std::move(request_.conditions), left_width_, join_->rule, sides_);
    const NodeId joined = add_keyed(plan_, {.operation = join_, .sides = std::move(sides_)}, request_.span);
    if (!is_filtered) {
      return joined;
    }
    std::vector<Expression> columns = plan_.columns_of(joined);
    columns.pop_back();
    return plan_.project(joined, std::move(columns), names_of(plan_[joined].schema), request_.span);
  }

 private:
  // Columns of the view's base.
  std::vector<size_t> primary_key() const {
    const auto* scan = std::get_if<LogicalScan>(&plan_[view_.base].operation);
    const auto* top = keyed_as<TopN>(plan_[view_.base]);
    if (top != nullptr && top->keeps_first() && top->parameters().ordering.key_places) {
      return *top->parameters().ordering.key_places;  // Its rows are inserts, which have no key otherwise.
    }
    const Changes changes = scan != nullptr ? Changes() : known_changes(view_.base, context_);
    std::vector<size_t> key = scan != nullptr ? scan->table.primary_key : changes.key_columns();
    if (scan != nullptr ? key.empty() : !changes.holds_key(key)) {
      throw_invalid(
          "FOR SYSTEM_TIME AS OF an event time needs a table with a PRIMARY KEY, or a view that keeps each key's "
          "latest row with ROW_NUMBER()",
          table_span_);
    }
    return key;
  }

  // Only the primary key divides the rows: a version replaces the one before it whatever else has changed.
  void take_key(size_t base_column) {
    for (auto condition = request_.conditions.begin(); condition != request_.conditions.end(); ++condition) {
      std::optional<Equality> key = as_join_key(*condition, left_width_);
      const Expression* in_view = key ? column_under_casts(key->values[kRightSide]) : nullptr;
      const Expression* in_base = in_view != nullptr ? column_under_casts(view_.columns[in_view->column]) : nullptr;
      if (!key || in_base == nullptr || in_base->column != base_column) {
        continue;
      }
      if (add_key(*std::move(key), context_.settings.functions(), request_.span, join_->rule, sides_)) {
        request_.conditions.erase(condition);
      }
      return;
    }
    throw_invalid(absl::StrCat("a join FOR SYSTEM_TIME AS OF an event time needs an equality in ON for each column of "
                               "the right side's key, but has none for '",
                               plan_[view_.base].schema[base_column].name, "'"),
                  request_.span);
  }

  Expression version_time(const Type& wanted) const {
    const LogicalNode& right = plan_[request_.right];
    const auto role = std::ranges::find(right.roles, TimeRole::Kind::kEventTime, &TimeRole::kind);
    if (role == right.roles.end()) {
      throw_invalid(
          "FOR SYSTEM_TIME AS OF an event time needs a right side with a WATERMARK, whose column dates its "
          "versions; for a lookup, join AS OF a column that is a PROCTIME()",
          table_span_);
    }
    const auto column = static_cast<size_t>(role - right.roles.begin());
    const auto& [name, type] = right.schema[column];
    if (type.id() != wanted.id()) {
      throw_invalid(absl::StrCat("the time after AS OF is ", wanted.to_string(), ", but the right side's event time '",
                                 name, "' is ", type.to_string(), "; declare both alike"),
                    table_span_);
    }
    return column_reference(column, type);
  }

  // A version that the view leaves out still ends the one before it. So the filters become a last column.
  void test_filters_in_join() {
    const Expression& passes = view_.columns.emplace_back(conjunction(std::move(view_.conditions)));
    request_.conditions.push_back(column_reference(left_width_ + view_.columns.size() - 1, passes.type));
    std::vector<std::string> names = names_of(plan_[request_.right].schema);
    names.push_back(to_string(passes, plan_[view_.base].schema));
    sides_[kRightSide].node = plan_.project(view_.base, std::move(view_.columns), std::move(names), request_.span);
  }

  JoinRequest request_;
  SourceSpan table_span_;
  const BindContext& context_;
  LogicalPlan& plan_;
  size_t left_width_;
  TableView view_;
  std::vector<KeyedSide> sides_;
  std::shared_ptr<TemporalJoin> join_ = std::make_shared<TemporalJoin>();
};

}  // namespace

TableView take_view_apart(LogicalPlan& plan, NodeId node, SourceSpan span) {
  TableView view{.base = node, .columns = plan.columns_of(node)};
  for (;; view.base = plan[view.base].inputs[0]) {
    if (const auto* filter = std::get_if<LogicalFilter>(&plan[view.base].operation)) {
      view.conditions.insert_range(view.conditions.begin(), split_conjuncts(filter->condition));
      continue;
    }
    const auto* project = std::get_if<LogicalProject>(&plan[view.base].operation);
    if (project == nullptr) {
      return view;
    }
    for (std::vector<Expression>* expressions : {&view.columns, &view.conditions}) {
      for (Expression& expression : *expressions) {
        plan.fill_in(expression, 0, project->columns, span);
      }
    }
  }
}

NodeId bind_join_as_of(const sql::Join& join, JoinRequest request, const Scope& both, const sql::Expr* where,
                       const BindContext& context) {
  if (keeps_unmatched(request.kind, kRightSide)) {
    throw_invalid("a join FOR SYSTEM_TIME AS OF is an inner or a LEFT join", join.span);
  }
  const Expression time = bind_expression(*join.right.as_of, both, context);
  const bool from_left = reads_only_before(time, context.plan[request.left].schema.size());
  const bool by_event_time = from_left && stems_from_event_time(context.plan, time, request.left);
  if (!by_event_time && (!from_left || !context.plan.role_of(time, request.left).is_time())) {
    throw_invalid(
        "FOR SYSTEM_TIME AS OF needs a time attribute of the left side: a column AS PROCTIME(), or one with a "
        "WATERMARK",
        join.right.as_of->span);
  }
  if (by_event_time && context.settings.batch_mode()) {
    throw_invalid("FOR SYSTEM_TIME AS OF an event time needs 'execution.runtime-mode' = 'streaming', as in Flink",
                  join.right.as_of->span);
  }
  if (by_event_time) {
    return TemporalBinder(std::move(request), join.right.span, context).bind(time);
  }
  return bind_lookup_join(join, {.left = request.left, .right = request.right, .scope = both},
                          std::move(request.conditions), where, context);
}

}  // namespace millrace
