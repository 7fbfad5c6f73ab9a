#include "planner/rank/top_n.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "functions/in_list.h"
#include "planner/binding/literals.h"
#include "planner/conditions.h"

namespace millrace {
namespace {

// `number` compared with `other`: which of the three outcomes pass.
struct Comparison {
  std::string_view name;
  bool below = false;
  bool equal = false;
  bool above = false;
  const Expression* other = nullptr;
};

bool is_column(const Expression& value, size_t column) {
  const Expression* under = column_under_casts(value);
  return under != nullptr && under->column == column;
}

std::optional<Comparison> as_comparison(const Expression& condition, size_t number) {
  static constexpr std::array<Comparison, 5> kAll = {{{.name = "<", .below = true},
                                                      {.name = "<=", .below = true, .equal = true},
                                                      {.name = "=", .equal = true},
                                                      {.name = ">=", .equal = true, .above = true},
                                                      {.name = ">", .above = true}}};
  if (is_call_of(condition, "NOT")) {
    const std::optional<Comparison> inner = as_comparison(condition.arguments[0], number);
    return inner.transform([](const Comparison& given) {
      return Comparison{.below = !given.below, .equal = !given.equal, .above = !given.above, .other = given.other};
    });
  }
  for (Comparison comparison : kAll) {
    for (size_t side = 0; side < 2 && is_call_of(condition, comparison.name); ++side) {
      if (is_column(condition.arguments[side], number)) {
        comparison.other = &condition.arguments[1 - side];
        return comparison;
      }
      std::swap(comparison.below, comparison.above);
    }
  }
  return std::nullopt;
}

struct Range {
  int64_t first = 1;
  int64_t last = TopN::kNoEnd;
  bool exact = false;    // Whether the condition holds for all of it.
  bool has_end = false;  // Perhaps one that is not constant.
};

Range range_of(const Comparison& comparison) {
  const std::optional<int64_t> given = constant_integer(*comparison.other);
  Range range{.exact = given && !(comparison.below && comparison.above), .has_end = !comparison.above};
  if (given) {
    const int64_t bound = std::clamp<int64_t>(*given, 0, TopN::kNoEnd - 1);
    const int64_t step = comparison.equal ? 0 : 1;
    range.first = comparison.below ? range.first : bound + step;
    range.last = comparison.above ? range.last : bound - step;
  }
  return range;
}

Range range_of(const Expression& condition, size_t number) {
  if (const std::span<const Expression> listed = in_list(condition);
      listed.size() == 1 && is_column(condition.arguments[0], number)) {
    return range_of({.equal = true, .other = listed.data()});
  }
  const std::optional<Comparison> comparison = as_comparison(condition, number);
  return comparison ? range_of(*comparison) : Range();
}

}  // namespace

TopN::TopN(Parameters given) : parameters_(std::move(given)) {
  Ordering& ordering = parameters_.ordering;
  if (ordering.by_arrival && ordering.batch_mode) {
    parameters_.ranking = Ranking::kRowNumber;
  }
  // Of two rows with the latest time, the later one is the last.
  ordering.newest_first |= deduplicates() && !ordering.by_arrival && ordering.orders[0].descending;
}

std::string_view TopN::name() const {
  if (parameters_.is_limit) {
    return parameters_.first == 1 && parameters_.last == kNoEnd ? "SORT" : "LIMIT";
  }
  if (parameters_.ordering.window) {
    return deduplicates() ? "WINDOW DEDUPLICATE" : "WINDOW TOP-N";
  }
  return deduplicates() ? "DEDUPLICATE" : "TOP-N";
}

std::string TopN::describe(std::span<const Schema> working) const {
  static constexpr std::array<std::string_view, 3> kUnits = {"rows", "ranks", "dense ranks"};
  const auto& [ordering, ranking, first, last, is_limit, lacks_end] = parameters_;
  const std::string order = ordering.describe(working[0]);
  if (deduplicates() || (first == 1 && last == kNoEnd)) {
    return absl::StrCat(order,
                        ranking == Ranking::kRowNumber ? "" : absl::StrCat(": ", kUnits[std::to_underlying(ranking)]));
  }
  return absl::StrCat(order, order.empty() ? "" : ": ", kUnits[std::to_underlying(ranking)], " ", first,
                      last == kNoEnd ? " and later" : absl::StrCat(" to ", last));
}

void TopN::check_for_stream(SourceSpan span) const {
  if (parameters_.ranking != Ranking::kRowNumber) {
    throw_invalid(
        "in a stream, a Top-N takes only ROW_NUMBER, and not RANK or DENSE_RANK; to keep ties, join with each "
        "partition's MAX or MIN, or SET 'execution.runtime-mode' = 'batch'",
        span);
  }
  if (parameters_.lacks_end) {
    throw_invalid("in a stream, a Top-N needs an end; add a condition such as AND rn <= 100", span);
  }
}

Changes TopN::changes(const LogicalNode& node, std::span<const Changes> inputs) const {
  if (!parameters_.ordering.batch_mode) {
    check_for_stream(std::get<KeyedNode>(node.operation).span);
  }
  if (waits() || (keeps_first() && !inputs[0].updates())) {
    return {};
  }
  const size_t width = node.schema.size();
  std::optional<std::vector<size_t>> key = parameters_.ordering.key_places;
  const bool one_row = parameters_.first == parameters_.last;
  if (parameters_.is_limit && inputs[0].key_size) {
    return revised_rows(node, inputs[0]);
  }
  if (!key) {
    return Changes::retractions(width);
  }
  if (!one_row) {
    key->push_back(width - 1);
  }
  Changes changes = Changes::retractions(width, key);
  if (one_row) {
    changes.roles.back() = Changes::kConstant;
  }
  return changes;
}

bool TopN::uses_event_time() const {
  return parameters_.ordering.window || (keeps_first() && parameters_.ordering.by_event_time);
}

std::optional<NodeId> TopN::filter(LogicalPlan& plan, NodeId node, const Expression& condition, SourceSpan span) const {
  return filter_by_number(plan, node, parameters_, condition, span);
}

std::optional<int64_t> constant_integer(const Expression& value) {
  if (!value.literal || !value.type.is_integer() || value.literal->is_null(0)) {
    return std::nullopt;
  }
  return coerce(value, Type::bigint(), {}, {}).literal->values<int64_t>()[0];
}

NodeId no_rows(LogicalPlan& plan, NodeId node, SourceSpan span) {
  return plan.plain_filter(node, boolean_literal({.kind = sql::Expr::Kind::kBoolean, .text = "FALSE"}), span);
}

std::optional<NodeId> filter_by_number(LogicalPlan& plan, NodeId node, TopN::Parameters whole,
                                       const Expression& condition, SourceSpan span) {
  LogicalNode top = plan[node];
  const bool had_end = keyed_as<TopN>(top) != nullptr && !whole.lacks_end;
  bool has_start = false;
  bool has_end = false;
  std::vector<Expression> rest;
  for (Expression& conjunct : split_conjuncts(condition)) {
    const Range range = range_of(conjunct, top.schema.size() - 1);
    whole.first = std::max(whole.first, range.first);
    whole.last = std::min(whole.last, range.last);
    has_start |= range.exact && range.first > 1;
    has_end |= range.has_end;
    if (!range.exact) {
      rest.push_back(std::move(conjunct));
    }
  }
  if (!has_end && (!has_start || whole.ordering.batch_mode)) {
    return std::nullopt;
  }
  whole.lacks_end = !has_end && !had_end;
  const bool is_empty = whole.first > whole.last;
  if (is_empty) {
    whole.first = whole.last = 1;
  }
  auto& keyed = std::get<KeyedNode>(top.operation);
  keyed.inputs[0].ttl_millis = whole.ordering.window ? 0 : keyed.inputs[0].ttl_millis;
  keyed.operation = std::make_shared<TopN>(std::move(whole));
  const NodeId bounded = plan.add(std::move(top), span);
  if (is_empty) {
    return no_rows(plan, bounded, span);
  }
  return rest.empty() ? bounded : plan.plain_filter(bounded, conjunction(std::move(rest)), span);
}

}  // namespace millrace
