#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "functions/expression.h"
#include "planner/binding/bind_context.h"
#include "planner/time_role.h"
#include "planner/window/windowing.h"
#include "sql/syntax.h"

// What the table functions and the older form in GROUP BY share: their arguments, and the values that they compute.
namespace millrace {

using WindowingPtr = std::shared_ptr<const Windowing>;

// The most windows that one row may lie in, and the most slices of one window.
inline constexpr int64_t kMostSlices = 100'000;

// For TUMBLE, HOP, CUMULATE and SESSION.
std::optional<Windowing::Kind> window_kind(std::string_view name);

// `time` sees the columns of `input`. `intervals` are the arguments after it, in their order; an offset may be null.
Windowing bind_windowing(Windowing::Kind kind, bool in_group_by, const Expression& time, NodeId input,
                         std::span<const sql::Expr* const> intervals, const BindContext& context, SourceSpan span);

// The end of the slice that holds a time; for TUMBLE that is its window's end. It fails for a NULL.
Expression slice_end_of(const Windowing& windowing, Expression time);
// The array of the ends of all windows that hold a time. It fails for a NULL.
Expression window_ends_of(const Windowing& windowing, Expression time);
// The time, if the expression is a call of window_ends_of().
const Expression* time_under_window_ends(const Expression& expression);
// Whether it is a call of slice_end_of() or wall_clock_of(), whose name and arguments say all about it.
bool is_window_value(const Expression& expression);
// The wall clock of a time, to the millisecond. It fails for a NULL.
Expression wall_clock_of(const Windowing& windowing, Expression time);

Type window_bound_type();
// Not for sessions.
Expression window_start_of(const Windowing& windowing, Expression end);
// `time` is the type of the time column.
Expression window_time_of(const Windowing& windowing, Expression end, const Type& time);

// Those of window_start, window_end and window_time.
std::vector<TimeRole> window_roles(const WindowingPtr& windowing);

// Adds window_start, window_end and window_time to the columns of `input`, and gives each row once for each window.
// For sessions, which depend on other rows, both bounds are the row's wall clock.
NodeId add_window_columns(const WindowingPtr& windowing, NodeId input, const Expression& time, LogicalPlan& plan,
                          SourceSpan span);
// The last step of that: `node` starts with the columns of `input`, and the bounds see its columns.
NodeId name_window_columns(const WindowingPtr& windowing, NodeId input, NodeId node, Expression start, Expression end,
                           const Type& time, LogicalPlan& plan, SourceSpan span);

// In batch mode a row without a time lies in no window.
NodeId without_null_times(NodeId input, const Expression& time, const BindContext& context, SourceSpan span);

}  // namespace millrace
