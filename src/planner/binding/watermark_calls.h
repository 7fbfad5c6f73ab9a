#pragma once

#include <vector>

#include "planner/logical_plan.h"

// CURRENT_WATERMARK and SOURCE_WATERMARK. Neither is computed from a row, so their calls only mark a place.
namespace millrace {

Expression bind_current_watermark(std::vector<Expression> arguments, SourceSpan span);
bool is_current_watermark(const Expression& term);
bool reads_watermark(const Expression& expression);
// Whether it is a filter or projection with such a call, or a sink that follows the watermark.
bool reads_watermark(const LogicalNode& node);

// Requires of each call in an expression over `input` that its argument is an event time, and then drops the argument,
// whose role would be lost when projections are merged.
void settle_watermark_calls(const LogicalPlan& plan, NodeId input, Expression& expression, SourceSpan span);

Expression source_watermark(const Type& time);
// Throws if a job needs a watermark that is left to the connector.
void require_own_watermark(const EventTime& event_time, const TableSpec& table);

}  // namespace millrace
