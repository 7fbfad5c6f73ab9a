#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "planner/plan.h"
#include "planner/time_role.h"

namespace millrace {

// Names a node of the LogicalPlan, and so the rows that it gives.
using NodeId = size_t;

// All physical columns of a table, then the metadata that it declares.
struct LogicalScan {
  TableSpec table;
  Schema metadata;
  std::optional<EventTime> event_time;
};

struct LogicalFilter {
  Expression condition;
};

struct LogicalProject {
  std::vector<Expression> columns;
  size_t terms_in_filters = 0;  // How many terms the filters below have copied from such columns.
};

// Gives the input's columns, then all physical columns of the table. `condition` sees the same.
struct LogicalLookup {
  TableSpec table;
  std::vector<size_t> keys;    // Physical columns, ascending.
  std::vector<size_t> probes;  // The input's column for each.
  std::optional<Expression> condition;
  bool left_outer = false;
};

struct LogicalNode {
  std::variant<LogicalScan, ValuesNode, LogicalFilter, LogicalProject, LogicalLookup, TableFunctionNode, LimitNode,
               UpsertsNode, KeyedNode, UnionNode, SinkNode, ResultNode>
      operation;
  std::vector<NodeId> inputs;
  Schema schema;
  std::vector<TimeRole> roles;  // By column. If it is empty, add() takes them from the inputs.
};

std::vector<std::string> names_of(const Schema& schema);

// The relational operators of a whole script, with all their columns. lower() makes a job of some of them.
//
// Invariants:
// 1. Nodes never change, and their inputs are earlier nodes. So a view or a scan is shared by sharing its id, and no
//    pass needs to recurse.
// 2. Filters stand below projections and unions, and adjacent projections are merged, unless that would repeat a random
// value or much work. So a column is not computed, and cannot fail, for a row that a later WHERE removes, as in Flink.
class LogicalPlan {
 public:
  // Limits on what a script expands to once its views and computed columns are filled in.
  static constexpr size_t kMaxSize = 4'000'000;     // Columns and terms of expressions.
  static constexpr size_t kMaxReads = 100'000;      // Ways from one query down to a table or VALUES.
  static constexpr size_t kMaxHeight = 1000;        // Operators on one such way.
  static constexpr size_t kMaxWeight = 10'000'000;  // Terms of one column, were it spelled out in full.

  const LogicalNode& operator[](NodeId id) const { return entries_[id]->node; }

  // Each throws at `span` past a limit.
  NodeId add(LogicalNode node, SourceSpan span);
  NodeId filter(NodeId input, Expression condition, SourceSpan span);
  // Tests each row of `input` as it is.
  NodeId plain_filter(NodeId input, Expression condition, SourceSpan span);
  // `roles` may give the columns theirs; one that it leaves at kNone has that of the column that it passes on.
  NodeId project(NodeId input, std::vector<Expression> columns, std::vector<std::string> names, SourceSpan span,
                 std::vector<TimeRole> roles = {});
  // The inputs have the types of `schema`.
  NodeId union_all(const std::vector<NodeId>& inputs, const Schema& schema, SourceSpan span);
  // Replaces each column from `first` on with its value, which is `values[column - first]`.
  void fill_in(Expression& expression, size_t first, std::span<const Expression> values, SourceSpan span);
  // Counts towards kMaxSize.
  void charge(size_t size, SourceSpan span);

  // A reference to each column of a node.
  std::vector<Expression> columns_of(NodeId id) const;
  // Of an expression over the columns of a node.
  TimeRole role_of(const Expression& value, NodeId input) const;

 private:
  struct Entry {
    LogicalNode node;
    size_t reads = 0;
    size_t height = 0;
    std::vector<size_t> weights;  // By column.
  };

  std::vector<TimeRole> inherited_roles(const LogicalNode& node) const;
  std::optional<NodeId> filter_keyed(NodeId input, const Expression& condition, SourceSpan span);
  std::vector<size_t> weigh(const LogicalNode& node) const;

  NodeId filter_join(NodeId input, Expression condition, SourceSpan span);
  // If `input` is a projection of VALUES that only converts them, adds its rows to `all` and returns true.
  bool gather_values(NodeId input, ValuesNode& all, SourceSpan span);

  std::vector<std::unique_ptr<const Entry>> entries_;  // References to nodes outlive later additions.
  size_t size_ = 0;
};

}  // namespace millrace
