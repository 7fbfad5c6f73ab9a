#include "planner/window/window_values.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/format_value.h"
#include "functions/large_results.h"
#include "functions/vectorize.h"
#include "planner/binding/expression_binder.h"
#include "planner/conditions.h"
#include "planner/window/former_time.h"

namespace millrace {
namespace {

using enum Windowing::Kind;

constexpr int64_t kLongestInterval = int64_t{kLastDay} * kSecondsPerDay * 1000;
// A batch that lies in more windows is halved.
constexpr size_t kMostEndsOfBatch = size_t{1} << 22;
constexpr const char* kWindowEnds = "WINDOW_ENDS";
constexpr Failure kNullTime{"a window's time is NULL"};
constexpr Failure kOutOfRange{"the window of $2 reaches outside the years 0000 to 9999"};

bool in_range(int64_t first, int64_t last) {
  return Timestamp::from_millis(first).in_range() && Timestamp::from_millis(last).in_range();
}

int64_t bind_interval(const sql::Expr& syntax, std::string_view what, const Windowing& windowing,
                      const BindContext& context) {
  const std::string subject = absl::StrCat("the ", what, " of ", windowing.name());
  const bool is_column = syntax.kind == sql::Expr::Kind::kColumn;
  const Expression value = is_column ? Expression() : bind_expression(syntax, Scope(), context);
  if (value.type.id() == TypeId::kIntervalYearMonth) {
    throw_invalid(absl::StrCat(subject, " cannot be in months or years, whose lengths vary; give it in days"),
                  syntax.span);
  }
  if (syntax.kind != sql::Expr::Kind::kInterval || !value.literal || value.type.id() != TypeId::kIntervalDayTime ||
      value.literal->is_null(0)) {
    throw_invalid(
        absl::StrCat(subject, " must be one literal, such as INTERVAL '", what == "offset" ? "-" : "", "10' MINUTE"),
        syntax.span);
  }
  const int64_t millis = value.literal->values<int64_t>()[0];
  if (millis <= 0 && what != "offset") {
    throw_invalid(absl::StrCat(subject, " must be at least a millisecond"), syntax.span);
  }
  if (millis > kLongestInterval || millis < -kLongestInterval) {
    throw_invalid(absl::StrCat(subject, " may be at most ", count_of(kLastDay, "day")), syntax.span);
  }
  return millis;
}

void check_proportions(const Windowing& windowing, SourceSpan span) {
  if (windowing.kind == kCumulate && windowing.size % windowing.step != 0) {
    throw_invalid("the size of CUMULATE must be a whole number of its steps; the step comes first", span);
  }
  if (windowing.kind == kTumble && std::abs(windowing.offset) >= windowing.size) {
    throw_invalid(
        "the offset of TUMBLE must be shorter than its size; its remainder by the size gives the same windows", span);
  }
  if (const int64_t slices = windowing.size / windowing.slice_size(); slices > kMostSlices) {
    throw_invalid(absl::StrCat(windowing.describe(), " cuts each window into ", with_commas(slices),
                               " slices, and the limit is ", with_commas(kMostSlices), "; choose a longer ",
                               windowing.kind == kHop ? "slide that divides the size" : "step"),
                  span);
  }
}

// The windowing is an argument so that plans show it, and so that calls for different ones differ.
Expression window_call(std::string name, const Windowing& windowing, Expression value, Type type, Kernel kernel) {
  return make_call({.name = std::move(name), .kernel = std::move(kernel)}, std::move(type),
                   {std::move(value), text_literal(windowing.describe())});
}

// `bound` gives a wall clock for that of a row.
template <typename Bound>
Kernel bound_kernel(const Windowing& windowing, Bound bound) {
  return vectorize(
      [windowing, bound](Cell time) mutable -> Result<Timestamp> {
        if (time.column->is_null(time.row)) [[unlikely]] {
          return kNullTime;
        }
        return bound(windowing, windowing.wall_clock(to_millis(time.column->values<Timestamp>()[time.row])));
      },
      0);
}

// Returns false if the windows are out of range.
bool append_ends(const Windowing& windowing, int64_t wall, Column& ends) {
  const int64_t first = windowing.first_end(wall);
  const int64_t last = windowing.last_end(wall);
  if (!in_range(windowing.start_of(first), last)) {
    return false;
  }
  for (int64_t end = first; end <= last; end += windowing.step) {
    ends.append(Timestamp::from_millis(end));
  }
  return true;
}

}  // namespace

std::optional<Windowing::Kind> window_kind(std::string_view name) {
  for (const Windowing::Kind kind : {kTumble, kHop, kCumulate, kSession}) {
    if (Windowing{.kind = kind}.name() == name) {
      return kind;
    }
  }
  return std::nullopt;
}

Windowing bind_windowing(Windowing::Kind kind, bool in_group_by, const Expression& time, NodeId input,
                         std::span<const sql::Expr* const> intervals, const BindContext& context, SourceSpan span) {
  const TimeRole role = context.plan.role_of(time, input);
  Windowing windowing{.kind = kind, .processing_time = role.kind == TimeRole::Kind::kProcessingTime};
  windowing.in_group_by = in_group_by;
  if (kind == kSession && context.settings.batch_mode()) {
    throw_invalid("SESSION is only for streaming mode, which reads a bounded table to its end too", span);
  }
  if (!time.type.is_timestamp()) {
    throw_invalid(absl::StrCat("the time of ", windowing.name(), " must be a TIMESTAMP or TIMESTAMP_LTZ, not ",
                               time.type.to_string()),
                  span);
  }
  if (!role.is_time() && !context.settings.batch_mode() &&
      !(in_group_by && was_event_time(context.plan, input, time))) {
    throw_invalid(absl::StrCat("the time of ", windowing.name(), " must be a time attribute, and ",
                               to_string(time, context.plan[input].schema),
                               " is not; use a column that has a WATERMARK or is PROCTIME(), passed on unchanged"),
                  span);
  }
  if (time.type.id() == TypeId::kTimestampLtz) {
    windowing.zone = context.settings.functions().zone;
  }
  if (kind == kHop || kind == kCumulate) {
    windowing.step = bind_interval(*intervals[0], kind == kHop ? "slide" : "step", windowing, context);
    intervals = intervals.subspan(1);
  }
  windowing.size = bind_interval(*intervals[0], kind == kSession ? "gap" : "size", windowing, context);
  windowing.step = windowing.step == 0 ? windowing.size : windowing.step;
  if (intervals.size() > 1 && intervals[1] != nullptr) {
    windowing.offset = bind_interval(*intervals[1], "offset", windowing, context);
  }
  check_proportions(windowing, span);
  return windowing;
}

Type window_bound_type() { return Type::timestamp(3).not_null(); }

Expression slice_end_of(const Windowing& windowing, Expression time) {
  // Neighbours mostly share their slice, which spares the division.
  const auto bound = [size = windowing.slice_size(), start = INT64_MAX, value = Timestamp()](
                         const Windowing& own, int64_t wall) mutable -> Result<Timestamp> {
    if (wall < start || wall - start >= size) [[unlikely]] {
      if (!in_range(wall - own.size, wall + own.size) &&
          !in_range(own.start_of(own.first_end(wall)), own.last_end(wall))) {
        return kOutOfRange;
      }
      start = wall - floor_mod(wall - own.offset, size);
      value = Timestamp::from_millis(start + size);
    }
    return value;
  };
  return window_call(windowing.kind == kTumble ? "WINDOW_END" : "SLICE_END", windowing, std::move(time),
                     window_bound_type(), bound_kernel<std::remove_const_t<decltype(bound)>>(windowing, bound));
}

Expression wall_clock_of(const Windowing& windowing, Expression time) {
  const auto bound = [](const Windowing& own, int64_t wall) -> Result<Timestamp> {
    if (!in_range(wall, wall + own.size)) [[unlikely]] {
      return kOutOfRange;
    }
    return Timestamp::from_millis(wall);
  };
  return window_call("WALL_CLOCK", windowing, std::move(time), window_bound_type(), bound_kernel(windowing, bound));
}

Expression window_ends_of(const Windowing& windowing, Expression time) {
  const auto kernel = [windowing](Call& call) {
    if (call.rows() > 1 && call.rows() * static_cast<size_t>(windowing.size / windowing.step) > kMostEndsOfBatch) {
      throw ResultsTooLarge(
          absl::StrCat("the rows of one record lie in more than ", count_of(kMostEndsOfBatch, "window")));
    }
    call.evaluate_arguments();
    const Reader<Timestamp> times(call.argument(0));
    Column& lists = call.output();
    for (size_t row = 0; row < call.rows(); ++row) {
      if (call.skipped()[row] != 0) {
        lists.append_null();
      } else if (const Cell cell = call.argument(0)[row]; cell.column->is_null(cell.row)) {
        lists.append_null();
        call.fail(row, kNullTime);
      } else if (!append_ends(windowing, windowing.wall_clock(to_millis(times[row])), lists.child(0))) {
        lists.append_null();
        call.fail(row, kOutOfRange);
      } else {
        lists.finish_nested();
      }
    }
    return call.result();
  };
  return window_call(kWindowEnds, windowing, std::move(time), Type::array(window_bound_type()).not_null(), kernel);
}

const Expression* time_under_window_ends(const Expression& expression) {
  return is_call_of(expression, kWindowEnds) ? expression.arguments.data() : nullptr;
}

bool is_window_value(const Expression& expression) {
  return std::ranges::any_of(std::array{"WINDOW_END", "SLICE_END", "WALL_CLOCK"},
                             [&](const char* name) { return is_call_of(expression, name); });
}

Expression window_start_of(const Windowing& windowing, Expression end) {
  return window_call(
      "WINDOW_START", windowing, std::move(end), window_bound_type(),
      vectorize([windowing](Timestamp value) { return Timestamp::from_millis(windowing.start_of(to_millis(value))); }));
}

Expression window_time_of(const Windowing& windowing, Expression end, const Type& time) {
  return window_call(
      "WINDOW_TIME", windowing, std::move(end), Type(time.id(), std::max(time.precision(), 3)).not_null(),
      vectorize([windowing](Timestamp value) { return Timestamp::from_millis(windowing.time_of(to_millis(value))); }));
}

std::vector<TimeRole> window_roles(const WindowingPtr& windowing) {
  using enum TimeRole::Kind;
  return {{.kind = kWindowStart, .window = windowing},
          {.kind = kWindowEnd, .window = windowing},
          {.kind = windowing->processing_time ? kProcessingTime : kEventTime, .window = windowing}};
}

NodeId name_window_columns(const WindowingPtr& windowing, NodeId input, NodeId node, Expression start, Expression end,
                           const Type& time, LogicalPlan& plan, SourceSpan span) {
  std::vector<Expression> columns = plan.columns_of(input);
  std::vector<std::string> names = names_of(plan[input].schema);
  std::vector<TimeRole> roles(columns.size());
  Expression last_moment = window_time_of(*windowing, end, time);
  columns.insert(columns.end(), {std::move(start), std::move(end), std::move(last_moment)});
  names.insert(names.end(), {"window_start", "window_end", "window_time"});
  roles.append_range(window_roles(windowing));
  return plan.project(node, std::move(columns), std::move(names), span, std::move(roles));
}

NodeId add_window_columns(const WindowingPtr& windowing, NodeId input, const Expression& time, LogicalPlan& plan,
                          SourceSpan span) {
  NodeId node = input;
  Expression end = column_reference(plan[input].schema.size(), window_bound_type());
  if (windowing->kind == kSession) {
    end = wall_clock_of(*windowing, time);
  } else if (windowing->kind == kTumble) {
    end = slice_end_of(*windowing, time);
  } else {
    LogicalNode each{.operation = TableFunctionNode{.rows = window_ends_of(*windowing, time)},
                     .inputs = {input},
                     .schema = plan[input].schema,
                     .roles = plan[input].roles};
    each.schema.push_back({.name = "window_end", .type = end.type});
    each.roles.push_back(window_roles(windowing)[1]);
    node = plan.add(std::move(each), span);
  }
  Expression start = windowing->kind == kSession ? end : window_start_of(*windowing, end);
  return name_window_columns(windowing, input, node, std::move(start), std::move(end), time.type, plan, span);
}

NodeId without_null_times(NodeId input, const Expression& time, const BindContext& context, SourceSpan span) {
  if (!context.settings.batch_mode() || !time.type.nullable()) {
    return input;
  }
  return context.plan.filter(
      input, context.functions.resolve("IS NOT NULL", {time}, context.settings.functions(), span), span);
}

}  // namespace millrace
