#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "planner/aggregate/aggregate_binder.h"
#include "planner/binding/expression_binder.h"
#include "planner/binding/query_binder.h"
#include "planner/subquery/query_rewrites.h"
#include "planner/subquery/set_operation.h"

// The part of QueryBinder that binds VALUES and set operations.
namespace millrace {
namespace {

using Kind = sql::SetOperator::Kind;

// A row of VALUES, or an operand of a set operation.
struct Branch {
  std::vector<Expression> columns;
  SourceSpan span;
};

// Converts the branches to common types, which it returns in unnamed fields.
Schema unify(std::vector<Branch>& branches, std::string_view construct, const FunctionContext& settings) {
  const size_t width = branches[0].columns.size();
  for (const Branch& branch : branches) {
    if (branch.columns.size() != width) {
      throw_invalid(absl::StrCat("this part of ", construct, " has ", branch.columns.size(),
                                 " columns, but the first has ", width),
                    branch.span);
    }
  }
  Schema schema(width);
  for (size_t i = 0; i < width; ++i) {
    Type& common = schema[i].type = branches[0].columns[i].type;
    for (const Branch& branch : branches) {
      const Type& type = branch.columns[i].type;
      const std::optional<Type> widened = type == common ? type : common_type({common, type});
      if (!widened) {
        throw_invalid(absl::StrCat("column ", i + 1, " of ", construct, " is ", type.to_string(), " here but ",
                                   common.to_string(), " before; add a CAST"),
                      branch.span);
      }
      common = widened->with_nullable(common.nullable() || type.nullable());
    }
    for (Branch& branch : branches) {
      branch.columns[i] = coerce(std::move(branch.columns[i]), common, settings, branch.span);
    }
  }
  return schema;
}

std::string spelled(const sql::SetOperator& set_operator) {
  const char* word = set_operator.kind == Kind::kExcept ? "EXCEPT" : "INTERSECT";
  return absl::StrCat(set_operator.kind == Kind::kUnion ? "UNION" : word, set_operator.all ? " ALL" : "");
}

struct SetOperand {
  NodeId node = 0;
  SourceSpan span;
};

// Applies one operator to two operands, or UNION to any number.
NodeId combine(std::span<const SetOperand> operands, const sql::SetOperator& set_operator, const BindContext& context) {
  LogicalPlan& plan = context.plan;
  const SourceSpan span = set_operator.span;
  std::vector<Branch> branches;
  for (const SetOperand& operand : operands) {
    branches.push_back({.columns = plan.columns_of(operand.node), .span = operand.span});
  }
  Schema schema = unify(branches, spelled(set_operator), context.settings.functions());
  for (size_t i = 0; i < schema.size(); ++i) {
    schema[i].name = plan[operands[0].node].schema[i].name;
  }
  std::vector<NodeId> inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    inputs.push_back(plan.project(operands[i].node, std::move(branches[i].columns), names_of(schema), span));
  }
  if (set_operator.kind != Kind::kUnion) {
    return add_set_operation(inputs[0], inputs[1], set_operator, context);
  }
  const NodeId all = plan.union_all(inputs, schema, span);
  return set_operator.all ? all : add_distinct(all, context, span);
}

}  // namespace

NodeId apply_set_operators(const sql::SetOperation& operation, std::span<const NodeId> operands,
                           const BindContext& context) {
  const std::vector<sql::SetOperator>& operators = operation.operators;
  const auto is_union = [&](size_t i) { return i < operators.size() && operators[i].kind == Kind::kUnion; };
  std::vector<SetOperand> pending = {{operands[0], operation.operands[0]->span}};
  // A UNION removes the repeats of all the unions just before it, so a run of them needs only one that does.
  std::vector<bool> ends_step(operators.size(), true);
  bool distinct_follows = false;
  for (size_t i = operators.size(); i-- > 0;) {
    ends_step[i] = !is_union(i) || !is_union(i + 1) || (!operators[i].all && !distinct_follows);
    distinct_follows = is_union(i) && (distinct_follows || !operators[i].all);
  }
  for (size_t i = 0; i < operators.size(); ++i) {
    pending.push_back({operands[i + 1], operation.operands[i + 1]->span});
    if (ends_step[i]) {
      pending[0].node = combine(pending, operators[i], context);
      pending.resize(1);
    }
  }
  return pending[0].node;
}

NodeId QueryBinder::bind_body(const sql::Values& values, const Environment& environment, SourceSpan span) {
  if (std::ranges::any_of(values.rows, has_subquery)) {
    return bind_body(as_union(values), environment, span);
  }
  const Scope scope = environment.new_scope();
  std::vector<Branch> rows;
  for (const sql::Expr& row : values.rows) {
    rows.push_back({.span = row.span});
    for (const sql::Expr& value : row.arguments) {
      rows.back().columns.push_back(bind_expression(value, scope, context_));
    }
  }
  Schema schema = unify(rows, "VALUES", context_.settings.functions());
  for (size_t i = 0; i < schema.size(); ++i) {
    schema[i].name = absl::StrCat("EXPR$", i);
  }
  ValuesNode node;
  for (Branch& row : rows) {
    node.rows.push_back(std::move(row.columns));
  }
  return context_.plan.add({.operation = std::move(node), .schema = std::move(schema)}, span);
}

NodeId QueryBinder::bind_body(const sql::SetOperation& operation, const Environment& environment, SourceSpan /*span*/) {
  std::vector<NodeId> operands;
  for (const sql::QueryPtr& operand : operation.operands) {
    operands.push_back(bind_query(*operand, environment));
  }
  return apply_set_operators(operation, operands, context_);
}

}  // namespace millrace
