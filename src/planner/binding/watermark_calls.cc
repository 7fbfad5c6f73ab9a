#include "planner/binding/watermark_calls.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "connectors/watermark_options.h"
#include "functions/call.h"
#include "planner/expression_walk.h"

namespace millrace {
namespace {

constexpr const char* kCurrent = "CURRENT_WATERMARK";
constexpr const char* kSource = "SOURCE_WATERMARK";
constexpr const char* kNeedsEventTime =
    "CURRENT_WATERMARK takes one argument: an event time, such as the column of a table's WATERMARK";

// A call that is not deterministic is neither moved nor copied.
Expression marker(const char* name, const Type& time, std::vector<Expression> arguments, SourceSpan span) {
  const Kernel kernel = [name, span](Call& /*call*/) -> Operand {
    throw_unsupported(absl::StrCat(name, " outside a SELECT list or WHERE"), span);
  };
  return make_call({.name = name, .kernel = kernel, .deterministic = false}, time.with_nullable(true),
                   std::move(arguments));
}

}  // namespace

Expression bind_current_watermark(std::vector<Expression> arguments, SourceSpan span) {
  if (arguments.size() != 1 || !arguments[0].type.is_timestamp()) {
    throw_invalid(kNeedsEventTime, span);
  }
  const Type type = arguments[0].type.id() == TypeId::kTimestamp ? Type::timestamp(3) : Type::timestamp_ltz(3);
  return marker(kCurrent, type, std::move(arguments), span);
}

bool is_current_watermark(const Expression& term) { return term.function && term.function->name == kCurrent; }

bool reads_watermark(const Expression& expression) {
  bool found = false;
  for_each_term(expression, [&](const Expression& term, size_t /*depth*/) { found |= is_current_watermark(term); });
  return found;
}

bool reads_watermark(const LogicalNode& node) {
  if (const auto* project = std::get_if<LogicalProject>(&node.operation)) {
    return std::ranges::any_of(project->columns, [](const Expression& column) { return reads_watermark(column); });
  }
  if (const auto* sink = std::get_if<SinkNode>(&node.operation)) {
    return may_follow_watermark(sink->sink.table);
  }
  const auto* filter = std::get_if<LogicalFilter>(&node.operation);
  return filter != nullptr && reads_watermark(filter->condition);
}

void settle_watermark_calls(const LogicalPlan& plan, NodeId input, Expression& expression, SourceSpan span) {
  std::vector<Expression*> calls;
  for_each_term(expression, [&](Expression& term, size_t /*depth*/) {
    if (is_current_watermark(term) && !term.arguments.empty()) {
      if (plan.role_of(term.arguments[0], input).kind != TimeRole::Kind::kEventTime) {
        throw_invalid(kNeedsEventTime, span);
      }
      calls.push_back(&term);
    }
  });
  for (Expression* call : calls) {
    call->arguments.clear();
  }
}

Expression source_watermark(const Type& time) { return marker(kSource, time, {}, {}); }

void require_own_watermark(const EventTime& event_time, const TableSpec& table) {
  if (event_time.watermark.function && event_time.watermark.function->name == kSource) {
    throw_invalid(absl::StrCat("table ", table.name,
                               " has SOURCE_WATERMARK(), but its connector makes no watermarks; say how late its rows "
                               "may be, as in WATERMARK FOR ",
                               event_time.column, " AS ", event_time.column, " - INTERVAL '5' SECOND"),
                  table.span);
  }
}

}  // namespace millrace
