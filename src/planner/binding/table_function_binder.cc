#include "planner/binding/table_function_binder.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "functions/user/user_function.h"
#include "planner/binding/expression_binder.h"
#include "planner/subquery/matching_elements.h"
#include "planner/window/window_table_binder.h"

namespace millrace {
namespace {

using Kind = sql::TableRef::Kind;

Expression bind_unnest(const sql::Expr& call, const Scope& scope, const BindContext& context) {
  if (call.arguments.size() != 1) {
    throw_invalid("UNNEST takes one array, map or multiset", call.span);
  }
  Expression collection = bind_expression(call.arguments[0], scope, context);
  if (collection.type.layout() != Layout::kList) {
    throw_invalid(absl::StrCat("UNNEST takes an array, map or multiset, not ", collection.type.to_string()),
                  call.arguments[0].span);
  }
  return collection;
}

Expression bind_user_function(const sql::Expr& call, const Scope& scope, const BindContext& context) {
  std::vector<Expression> arguments;
  for (const sql::Expr& argument : call.arguments) {
    arguments.push_back(bind_expression(argument, scope, context));
  }
  return bind_user_call(context.catalog.functions().find(call.text, context.functions), std::move(arguments),
                        context.settings.functions(), call.span);
}

Schema columns_of(const Type& list, const sql::TableRef& item) {
  const Type& element = list.child(0);
  if (list.id() == TypeId::kMap) {
    return {{.name = "KEY", .type = element}, {.name = "VALUE", .type = list.child(1)}};
  }
  if (element.id() != TypeId::kRow) {
    return {{.name = item.kind == Kind::kUnnest ? "EXPR$0" : "f0", .type = element}};
  }
  Schema fields = element.fields();
  for (Field& field : fields) {
    field.type = field.type.with_nullable(field.type.nullable() || element.nullable());
  }
  return fields;
}

void rename(Schema& columns, const sql::TableRef& item) {
  const sql::Names& names = item.column_aliases;
  if (names.empty() && item.alias && item.kind == Kind::kUnnest && columns.size() == 1 && columns[0].name == "EXPR$0") {
    columns[0].name = item.alias->text;
  }
  if (!names.empty() && names.size() != columns.size()) {
    throw_invalid(absl::StrCat("this list has ", names.size(), " names for ", columns.size(), " columns"),
                  names[0].span);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    columns[i].name = names[i].text;
  }
}

}  // namespace

bool is_table_function(const sql::TableRef& item, const BindContext& context) {
  if (!item.call || windowed_query(item) != nullptr) {
    return false;
  }
  const sql::Expr& call = *item.call;
  if (call.kind != sql::Expr::Kind::kCall || call.clauses || item.as_of) {
    throw_invalid("a table function is a plain call, as in LATERAL TABLE(f(a, b))", call.span);
  }
  if (item.kind == Kind::kUnnest) {
    return true;
  }
  const UserFunctionPtr function = context.catalog.functions().find(call.text, context.functions);
  if (!function) {
    throw_unsupported(absl::StrCat("the table function ", call.text), call.span);
  }
  if (!function->gives_table()) {
    throw_invalid(absl::StrCat(function->name, " is a scalar function; call it in SELECT or WHERE"), call.span);
  }
  return true;
}

BoundTableFunction bind_table_function(const sql::TableRef& item, NodeId input, bool left_outer, const Scope& scope,
                                       const BindContext& context) {
  const auto bind = item.kind == Kind::kUnnest ? bind_unnest : bind_user_function;
  Expression rows = bind(*item.call, scope, context);
  Schema columns = columns_of(rows.type, item);
  if (item.with_ordinality) {
    columns.push_back({.name = "ORDINALITY", .type = Type::integer().not_null()});
  }
  rename(columns, item);
  for (Field& column : columns) {
    column.type = column.type.with_nullable(column.type.nullable() || left_outer);
  }
  Schema schema = context.plan[input].schema;
  schema.append_range(columns);
  TableFunctionNode function{.rows = std::move(rows), .left_outer = left_outer};
  return {.node = context.plan.add({.operation = std::move(function), .inputs = {input}, .schema = std::move(schema)},
                                   item.span),
          .columns = std::move(columns)};
}

NodeId left_join_on(NodeId node, Expression condition, const sql::TableRef& item, const BindContext& context) {
  if (condition.literal && condition.literal->values<uint8_t>()[0] != 0) {
    return node;
  }
  if (item.with_ordinality) {
    throw_unsupported("LEFT JOIN of UNNEST WITH ORDINALITY on a condition other than TRUE", item.span);
  }
  LogicalNode joined = context.plan[node];
  const Schema& input = context.plan[joined.inputs[0]].schema;
  const Schema columns(joined.schema.begin() + std::ssize(input), joined.schema.end());
  Expression& rows = std::get<TableFunctionNode>(joined.operation).rows;
  rows = matching_elements(std::move(rows), std::move(condition), input, columns);
  return context.plan.add(std::move(joined), item.span);
}

bool check_table_function_join(const sql::Join& join) {
  using enum sql::Join::Kind;
  if (join.kind == kRight || join.kind == kFull) {
    throw_invalid("a table function can follow only a comma, CROSS JOIN, JOIN or LEFT JOIN", join.span);
  }
  if (join.natural || !join.using_columns.empty()) {
    throw_unsupported("NATURAL or USING in a join with a table function", join.span);
  }
  if ((join.kind == kInner || join.kind == kLeft) != join.condition.has_value()) {
    throw_invalid(join.condition ? "CROSS JOIN takes no ON" : "this join needs a condition, such as ON TRUE",
                  join.span);
  }
  return join.kind == kLeft;
}

}  // namespace millrace
