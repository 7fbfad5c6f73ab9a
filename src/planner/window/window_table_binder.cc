#include "planner/window/window_table_binder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/format_value.h"
#include "planner/binding/expression_binder.h"
#include "planner/window/session_rows.h"
#include "planner/window/window_values.h"

namespace millrace {
namespace {

using enum Windowing::Kind;
using Syntax = sql::Expr::Kind;

std::vector<std::string_view> parameters_of(Windowing::Kind kind) {
  if (kind == kSession) {
    return {"DATA", "TIMECOL", "GAP"};
  }
  if (kind == kTumble) {
    return {"DATA", "TIMECOL", "SIZE", "OFFSET"};
  }
  return {"DATA", "TIMECOL", kind == kHop ? "SLIDE" : "STEP", "SIZE", "OFFSET"};
}

[[noreturn]] void reject_call(const sql::Expr& call, std::string_view fault, SourceSpan span) {
  const Windowing::Kind kind = *window_kind(call.text);
  const std::string_view intervals = kind == kSession  ? "gap"
                                     : kind == kTumble ? "size [, offset]"
                                     : kind == kHop    ? "slide, size [, offset]"
                                                       : "step, size [, offset]";
  throw_invalid(absl::StrCat(fault, "; write ", call.text, "(TABLE t", kind == kSession ? " [PARTITION BY (keys)]" : "",
                             ", DESCRIPTOR(time_column), ", intervals, ")"),
                span);
}

// By parameter; null for an offset that is left out.
std::vector<const sql::Expr*> arguments_of(const sql::Expr& call) {
  const std::vector<std::string_view> names = parameters_of(*window_kind(call.text));
  std::vector<const sql::Expr*> arguments(names.size());
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const sql::Expr& argument = call.arguments[i];
    const bool named = argument.kind == Syntax::kNamed;
    const auto is_named = [&](std::string_view name) { return absl::EqualsIgnoreCase(name, argument.text); };
    const size_t place = named ? std::ranges::find_if(names, is_named) - names.begin() : i;
    if (place >= names.size() && named) {
      throw_invalid(
          absl::StrCat(call.text, " has no argument ", quote(argument.text), "; it has ", absl::StrJoin(names, ", ")),
          argument.span);
    }
    if (place >= names.size() || arguments[place] != nullptr) {
      reject_call(call, place >= names.size() ? "there are too many arguments" : "this argument is given twice",
                  argument.span);
    }
    if (place == 0 && i > 0) {
      reject_call(call, "DATA must be the first argument", argument.span);
    }
    const sql::Expr& value = named ? argument.arguments[0] : argument;
    arguments[place] = value.kind == Syntax::kKeyword && value.text == "DEFAULT" ? nullptr : &value;
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (arguments[i] == nullptr && names[i] != "OFFSET") {
      reject_call(call, absl::StrCat("the argument ", names[i], " is missing"), call.span);
    }
  }
  if (!arguments[0]->query) {
    reject_call(call, "the first argument must be a table", arguments[0]->span);
  }
  return arguments;
}

Expression bind_column(const sql::Expr& call, const sql::Expr& syntax, const Scope& scope) {
  if (syntax.kind != Syntax::kColumn) {
    reject_call(call, "only the name of a column may stand here", syntax.span);
  }
  return scope.resolve(syntax.names);
}

NodeId add_sessions(const WindowingPtr& windowing, NodeId input, std::vector<Expression> keys, const Expression& time,
                    const BindContext& context, SourceSpan span) {
  const size_t width = context.plan[input].schema.size();
  const Type bound = window_bound_type();
  const KeyedSide side{
      .node = input, .keys = std::move(keys), .working = {wall_clock_of(*windowing, time)}, .carried = true};
  const NodeId sessions =
      add_keyed(context.plan,
                {.operation = std::make_shared<SessionRows>(windowing),
                 .sides = {side},
                 .own = {{.name = "window_start", .type = bound}, {.name = "window_end", .type = bound}}},
                span);
  return name_window_columns(windowing, input, sessions, column_reference(width, bound),
                             column_reference(width + 1, bound), time.type, context.plan, span);
}

}  // namespace

const sql::Query* windowed_query(const sql::TableRef& item) {
  if (!item.call || item.call->kind != Syntax::kCall || !window_kind(item.call->text)) {
    return nullptr;
  }
  return arguments_of(*item.call)[0]->query.get();
}

NodeId bind_window_table(const sql::TableRef& item, NodeId input, const BindContext& context) {
  LogicalPlan& plan = context.plan;
  const sql::Expr& call = *item.call;
  const Windowing::Kind kind = *window_kind(call.text);
  const std::vector<const sql::Expr*> arguments = arguments_of(call);
  const sql::Expr& descriptor = *arguments[1];
  if (descriptor.kind != Syntax::kCall || descriptor.text != "DESCRIPTOR" || descriptor.arguments.size() != 1) {
    reject_call(call, "the time must be one column in a DESCRIPTOR", descriptor.span);
  }
  if (call.clauses || item.with_ordinality) {
    reject_call(call, "a window function takes no further clauses", call.span);
  }
  const sql::Exprs& partition = arguments[0]->arguments;
  if (!partition.empty() && kind != kSession) {
    throw_invalid(absl::StrCat("only SESSION takes PARTITION BY; put the keys of ", call.text, " in GROUP BY"),
                  partition[0].span);
  }
  Scope scope;
  scope.add_table({}, plan[input].schema);
  const Expression time = bind_column(call, descriptor.arguments[0], scope);
  const auto windowing = std::make_shared<const Windowing>(
      bind_windowing(kind, false, time, input, std::span(arguments).subspan(2), context, call.span));
  input = without_null_times(input, time, context, call.span);
  if (kind != kSession) {
    return add_window_columns(windowing, input, time, plan, call.span);
  }
  std::vector<Expression> keys;
  for (const sql::Expr& key : partition) {
    keys.push_back(bind_column(call, key, scope));
  }
  return add_sessions(windowing, input, std::move(keys), time, context, call.span);
}

}  // namespace millrace
