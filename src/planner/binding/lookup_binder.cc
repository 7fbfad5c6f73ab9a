#include "planner/binding/lookup_binder.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "planner/binding/expression_binder.h"
#include "planner/conditions.h"
#include "planner/join/join_as_of.h"
#include "planner/join/join_conditions.h"

namespace millrace {
namespace {

void shift_columns(Expression& expression, size_t from, size_t by) { move_columns(expression, from, from + by); }

// Until the join is added, expressions count the left side's columns and then the table's physical ones.
class LookupBinder {
 public:
  LookupBinder(const sql::Join& join, const LookupJoinSides& sides, const BindContext& context)
      : join_(join),
        sides_(sides),
        context_(context),
        plan_(context.plan),
        left_width_(plan_[sides.left].schema.size()),
        outer_(join.kind == sql::Join::Kind::kLeft) {}

  NodeId bind(std::vector<Expression> conditions, const sql::Expr* where) && {
    take_right_side_apart();
    for (Expression& condition : conditions) {
      conditions_.append_range(conjuncts_of(std::move(condition)));
    }
    std::erase_if(conditions_, [&](const Expression& condition) { return take_key(condition); });
    if (probes_.empty() && !outer_ && where != nullptr) {
      std::ranges::for_each(conjuncts_of(bind_condition(*where, sides_.scope, context_)),
                            [&](const Expression& condition) { take_key(condition); });
    }
    if (probes_.empty()) {
      throw_invalid(absl::StrCat("a lookup join needs an equality in ON between a physical column of table ",
                                 table_->name, " and a value from the left side"),
                    join_.span);
    }
    return declared_columns_over(add_join(filtered_left()));
  }

 private:
  const FunctionContext& settings() const { return context_.settings.functions(); }

  Expression call(std::string_view name, std::vector<Expression> arguments) const {
    return context_.functions.resolve(name, std::move(arguments), settings(), join_.span);
  }

  void take_right_side_apart() {
    TableView view = take_view_apart(plan_, sides_.right, join_.span);
    declared_ = std::move(view.columns);
    conditions_ = std::move(view.conditions);
    if (std::holds_alternative<KeyedNode>(plan_[view.base].operation)) {
      throw_invalid(
          "FOR SYSTEM_TIME AS OF a processing time needs a table that can be looked up, as in Flink; join a "
          "versioned view AS OF an event time, or use a regular join",
          join_.right.span);
    }
    const auto* scan = std::get_if<LogicalScan>(&plan_[view.base].operation);
    if (scan == nullptr || !scan->metadata.empty()) {
      throw_unsupported(scan == nullptr ? "a lookup in a view that does more than filter and project one table"
                                        : "a lookup in a table with metadata columns",
                        join_.right.span);
    }
    table_ = &scan->table;
    for (std::vector<Expression>* expressions : {&declared_, &conditions_}) {
      for (Expression& expression : *expressions) {
        shift_columns(expression, 0, left_width_);
      }
    }
  }

  std::vector<Expression> conjuncts_of(Expression condition) const {
    plan_.fill_in(condition, left_width_, declared_, join_.span);
    return split_conjuncts(std::move(condition));
  }

  // Makes a key of `column = value`. Returns whether finding the key proves the condition, too.
  bool take_key(const Expression& condition) {
    if (!is_call_of(condition, "=")) {
      return false;
    }
    for (const size_t side : {0U, 1U}) {
      const Expression* column = column_under_casts(condition.arguments[side]);
      const Expression& value = condition.arguments[1 - side];
      if (column == nullptr || column->column < left_width_ || !reads_only_before(value, left_width_)) {
        continue;
      }
      const size_t key = column->column - left_width_;
      const Type& type = table_->columns[key].type;
      if (!type.fields().empty() || probes_.contains(key)) {
        return false;
      }
      // A value that the key's type cannot hold becomes NULL, or another value, which the condition then rejects.
      const bool is_bytes = type.layout() == Layout::kBytes;
      probes_.emplace(key, is_bytes ? value : make_try_cast(value, type, settings(), join_.span));
      const bool converts_exactly = is_bytes || type.with_nullable(true) == value.type.with_nullable(true) ||
                                    (type.is_integer() && value.type.is_integer() && value.type.id() <= type.id());
      return converts_exactly && column == &condition.arguments[side] && !type.is_floating();
    }
    return false;
  }

  // An inner join need not look up the rows that ON rejects anyway.
  NodeId filtered_left() {
    std::vector<Expression> early;
    std::vector<Expression> late;
    for (Expression& condition : conditions_) {
      const bool is_early = !outer_ && reads_only_before(condition, left_width_) && is_deterministic(condition);
      (is_early ? early : late).push_back(std::move(condition));
    }
    conditions_ = std::move(late);
    return early.empty() ? sides_.left : plan_.filter(sides_.left, call("AND", std::move(early)), join_.span);
  }

  // The keys are computed by a projection below the join, after the left side's columns.
  NodeId add_join(NodeId left) {
    LogicalLookup lookup{.table = *table_, .left_outer = outer_};
    std::vector<Expression> columns = plan_.columns_of(left);
    std::vector<std::string> names = names_of(plan_[left].schema);
    for (auto& [key, probe] : probes_) {
      lookup.keys.push_back(key);
      lookup.probes.push_back(columns.size());
      columns.push_back(std::move(probe));
      names.push_back(absl::StrCat("key$", table_->columns[key].name));
    }
    if (!conditions_.empty()) {
      lookup.condition = call("AND", std::move(conditions_));
      shift_columns(*lookup.condition, left_width_, probes_.size());
    }
    const NodeId input = plan_.project(left, std::move(columns), std::move(names), join_.span);
    Schema schema = plan_[input].schema;
    for (const auto& [name, type] : table_->columns) {
      schema.push_back({.name = name, .type = type.with_nullable(outer_ || type.nullable())});
    }
    return plan_.add({.operation = std::move(lookup), .inputs = {input}, .schema = std::move(schema)}, join_.span);
  }

  NodeId declared_columns_over(NodeId joined) {
    std::vector<Expression> columns = plan_.columns_of(joined);
    const Expression key = columns[left_width_ + probes_.size() + probes_.begin()->first];
    columns.resize(left_width_);
    for (Expression& column : declared_) {
      shift_columns(column, left_width_, probes_.size());
      if (outer_ && column.kind != Expression::Kind::kColumn) {
        // Without a match a computed column is NULL too, whatever it would make of NULLs.
        column = call("CASE", {call("IS NOT NULL", {key}), std::move(column)});
      }
      column.type = column.type.with_nullable(outer_ || column.type.nullable());
      columns.push_back(std::move(column));
    }
    std::vector<std::string> names = names_of(plan_[sides_.left].schema);
    names.append_range(names_of(plan_[sides_.right].schema));
    return plan_.project(joined, std::move(columns), std::move(names), join_.span);
  }

  const sql::Join& join_;
  const LookupJoinSides& sides_;
  const BindContext& context_;
  LogicalPlan& plan_;
  size_t left_width_;
  bool outer_;

  const TableSpec* table_ = nullptr;
  std::vector<Expression> declared_;  // The right side's columns.
  std::vector<Expression> conditions_;
  std::map<size_t, Expression> probes_;  // By physical column.
};

}  // namespace

NodeId bind_lookup_join(const sql::Join& join, const LookupJoinSides& sides, std::vector<Expression> conditions,
                        const sql::Expr* where, const BindContext& context) {
  return LookupBinder(join, sides, context).bind(std::move(conditions), where);
}

void check_lookup_hints(const sql::Hints& hints) {
  for (const sql::Hint& hint : hints) {
    for (const RawOption& option : hint.options) {
      if (hint.name.text == "LOOKUP" && option.key.starts_with("retry-")) {
        throw_unsupported("the LOOKUP hint's retry after a miss", option.key_span);
      }
    }
  }
}

}  // namespace millrace
