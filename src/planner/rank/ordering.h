#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/row_codec.h"
#include "planner/keyed/keyed_operation.h"
#include "planner/settings/settings.h"

namespace millrace {

struct SortExpression {
  Expression value;
  EncodedRows::Order order;
};

// PARTITION BY and ORDER BY. The working columns are the partition's keys, then a column for each of `orders`.
// Rows that tie stand in the order of their arrival.
struct Ordering {
  size_t key_columns = 0;
  std::vector<EncodedRows::Order> orders;
  bool by_arrival = false;        // The last sort key is a processing time, which has no column. No two rows are peers.
  bool newest_first = false;      // Among rows that tie.
  bool by_event_time = false;     // The first sort key is one. Never in batch mode.
  bool by_one_timestamp = false;  // After a window function, that is all that can be told of the event time.
  bool batch_mode = false;
  bool has_event_time = false;  // Whether any column of the input is one.

  // Set if the keys hold the start and the end of a window in event time.
  std::shared_ptr<const Windowing> window;
  size_t window_end = 0;

  // For each key, the input's column that it is, if all of them are columns.
  std::optional<std::vector<size_t>> key_places;

  size_t end_column() const { return key_columns + orders.size(); }
  bool by_processing_time() const { return by_arrival && orders.empty(); }
  bool by_time_alone() const { return by_processing_time() || (by_event_time && orders.size() == 1 && !by_arrival); }
  bool by_rising_time() const {
    return by_event_time ? !orders[0].descending : by_processing_time() && !newest_first && !batch_mode;
  }

  // Such as "PARTITION BY game ORDER BY points DESC".
  std::string describe(const Schema& working) const;
};

// The input of a keyed node that orders rows. More working columns may be added to it.
struct OrderedSide {
  Ordering ordering;
  KeyedSide side;
};

OrderedSide order_rows(const LogicalPlan& plan, NodeId input, std::vector<Expression> partition,
                       std::vector<SortExpression> sort, const Settings& settings, SourceSpan span);

// Gives the input's columns and `own`. They keep the TimeRoles that are still true of rows in that order.
NodeId add_ordered(LogicalPlan& plan, std::shared_ptr<const KeyedOperation> operation, OrderedSide input, Schema own,
                   SourceSpan span);

// The changes of a keyed node that retracts its input's rows and gives them again. They keep their key.
Changes revised_rows(const LogicalNode& node, const Changes& input);

}  // namespace millrace
