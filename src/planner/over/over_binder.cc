#include "planner/over/over_binder.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "planner/aggregate/aggregate_list.h"
#include "planner/conditions.h"
#include "planner/over/order_binder.h"
#include "planner/over/over_window.h"

namespace millrace {
namespace {

using enum PlaceCall::Kind;

// A window with all that it takes from those that it names.
struct WholeWindow {
  const sql::Exprs* partition_by = nullptr;
  const std::vector<sql::SortKey>* order_by = nullptr;
  const sql::Frame* frame = nullptr;
};

WholeWindow resolve_window(const sql::Window& own, const std::map<std::string, const sql::Window*>& named) {
  WholeWindow whole{
      .partition_by = &own.partition_by, .order_by = &own.order_by, .frame = own.frame ? &*own.frame : nullptr};
  size_t steps = 0;
  for (const sql::Window* window = &own; window->base;) {
    const auto& [name, span] = *window->base;
    const auto found = named.find(name);
    if (found == named.end() || ++steps > named.size()) {
      throw_invalid(
          absl::StrCat("window '", name, found == named.end() ? "' is not in a WINDOW clause" : "' names itself"),
          span);
    }
    window = found->second;
    if (!whole.partition_by->empty() || (!whole.order_by->empty() && !window->order_by.empty()) ||
        (whole.frame != nullptr && window->frame)) {
      throw_invalid(
          absl::StrCat("a window that builds on '", name, "' may add only an ORDER BY or a frame that it lacks"), span);
    }
    whole.partition_by = &window->partition_by;
    whole.order_by = window->order_by.empty() ? whole.order_by : &window->order_by;
    whole.frame = window->frame ? &*window->frame : whole.frame;
  }
  return whole;
}

void find_over_calls(const sql::Expr& syntax, std::vector<const sql::Expr*>& calls) {
  walk_syntax(syntax, [&](const sql::Expr& part) {
    if (is_over_call(part)) {
      calls.push_back(&part);
    }
    return !is_over_call(part);
  });
}

bool has_over_call(const sql::Expr& syntax) {
  std::vector<const sql::Expr*> calls;
  find_over_calls(syntax, calls);
  return !calls.empty();
}

// The calls that one node computes.
struct CallGroup {
  OrderedSide input;
  OverWindow window;
  std::string ordering_text;
  ExpressionList operands;
  AggregateList aggregates;
  Schema place_columns;
  // Each call's place among those of its kind.
  std::vector<std::pair<const sql::Expr*, size_t>> place_calls;
  std::vector<std::pair<const sql::Expr*, size_t>> aggregate_calls;
  std::map<std::string, size_t> place_by_text;
  SourceSpan span;
};

class OverBinder {
 public:
  OverBinder(const sql::Select& select, QueryRows& rows) : rows_(rows), context_(rows.context()) {
    for (const auto& [name, window] : select.windows) {
      if (!named_.emplace(name.text, &window).second) {
        throw_invalid(absl::StrCat("two windows are named '", name.text, "'"), name.span);
      }
    }
  }

  // The aggregates come first, so that the other calls can join their groups.
  void add(const sql::Expr& call) {
    const WholeWindow window = resolve_window(*call.clauses->over, named_);
    OrderedSide input = bind_ordering(window, call.span);
    if (const std::optional<PlaceCall::Kind> kind = PlaceCall::kind_of(call.text)) {
      if (window.order_by->empty()) {
        throw_invalid(absl::StrCat(call.text, " needs an ORDER BY in its window"), call.span);
      }
      add_place(call, *kind, group_for(std::move(input), nullptr, call.span));
      return;
    }
    if (!is_aggregate(call.text)) {
      context_.functions.require(call.text, call.span);
      throw_invalid(absl::StrCat(call.text, " takes no OVER; only aggregates and functions such as RANK and LAG do"),
                    call.span);
    }
    if (call.clauses->filter) {
      throw_invalid("FILTER cannot be used with OVER; write the argument as CASE WHEN condition THEN value END",
                    call.span);
    }
    const OverFrame frame = window.frame != nullptr ? bind_frame(*window.frame, input, rows_, call.span) : OverFrame();
    CallGroup& group = group_for(std::move(input), &frame, call.span);
    const auto bind = [this](const sql::Expr& argument) { return rows_.bind(argument); };
    group.aggregate_calls.emplace_back(&call, group.aggregates.add(call, bind, context_));
  }

  // Makes a column of a partition key that is computed and also selected, so that it is known to be the rows' key.
  void share_keys(const sql::Expr& call, const sql::Select& select) {
    for (const sql::Expr& key : *resolve_window(*call.clauses->over, named_).partition_by) {
      const Expression value = rows_.bind(key);
      if (value.kind != Expression::Kind::kCall || !is_deterministic(value)) {
        continue;
      }
      std::vector<const sql::Expr*> alike = {&key};
      for (const sql::SelectItem& item : select.items) {
        if (item.value.kind == key.kind && item.value.text == key.text && !has_over_call(item.value) &&
            same_expression(rows_.bind(item.value), value)) {
          alike.push_back(&item.value);
        }
      }
      if (alike.size() > 1) {
        add_column(value, alike, key.span);
      }
    }
  }

  void finish(SourceSpan span) {
    const auto select = std::make_shared<const SourceSpan>(span);
    for (CallGroup& group : groups_) {
      note_windows(group, select);
      add_node(group);
    }
  }

 private:
  void add_column(const Expression& value, std::span<const sql::Expr* const> spellings, SourceSpan span) {
    LogicalPlan& plan = context_.plan;
    std::vector<Expression> columns = plan.columns_of(rows_.node);
    std::vector<std::string> names = names_of(plan[rows_.node].schema);
    for (const sql::Expr* syntax : spellings) {
      rows_.define(*syntax, column_reference(columns.size(), value.type));
    }
    columns.push_back(value);
    names.push_back(to_string(value, plan[rows_.node].schema));
    rows_.node = plan.project(rows_.node, std::move(columns), std::move(names), span);
  }

  // Flink gives ROW_NUMBER a frame of rows, and the other calls without a frame the default one.
  static void note_windows(CallGroup& group, const std::shared_ptr<const SourceSpan>& select) {
    OverWindow& window = group.window;
    window.written.resize(window.places.size() + group.aggregates.calls().size());
    for (const auto& [syntax, index] : group.place_calls) {
      const std::string frame = window.places[index].kind == kRowNumber
                                    ? "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
                                    : OverFrame().text;
      window.written[index] = {.select = select, .text = group.ordering_text + frame, .span = syntax->span};
    }
    for (const auto& [syntax, index] : group.aggregate_calls) {
      window.written[window.places.size() + index] = {
          .select = select, .text = group.ordering_text + window.frame.text, .span = syntax->span};
    }
  }

  OrderedSide bind_ordering(const WholeWindow& window, SourceSpan span) const {
    std::vector<Expression> partition;
    for (const sql::Expr& key : *window.partition_by) {
      partition.push_back(rows_.bind(key));
    }
    std::vector<SortExpression> sort;
    for (const sql::SortKey& key : *window.order_by) {
      sort.push_back({.value = rows_.bind(key.value), .order = order_of(key)});
    }
    return order_rows(context_.plan, rows_.node, std::move(partition), std::move(sort), context_.settings, span);
  }

  // A stream forgets a partition whose rows have all left a RANGE, so calls without a frame stay away from those.
  CallGroup& group_for(OrderedSide input, const OverFrame* frame, SourceSpan span) {
    Schema working;
    for (const std::vector<Expression>* columns : {&input.side.keys, &input.side.working}) {
      for (const Expression& column : *columns) {
        working.push_back({.name = absl::StrCat(keys_.add(column)), .type = column.type});
      }
    }
    std::ranges::sort(std::span(working).first(input.side.keys.size()), {}, &Field::name);
    std::string ordering_text = input.ordering.describe(working);
    std::vector<size_t>& alike = by_ordering_[ordering_text];
    for (const size_t index : alike) {
      const OverFrame& other = groups_[index].window.frame;
      if (frame != nullptr ? frame->text == other.text : !other.measures()) {
        return groups_[index];
      }
    }
    alike.push_back(groups_.size());
    CallGroup& group = groups_.emplace_back();
    group.ordering_text = std::move(ordering_text);
    group.window.ordering = input.ordering;
    group.window.frame = frame != nullptr ? *frame : OverFrame();
    group.input = std::move(input);
    group.span = span;
    return group;
  }

  void add_place(const sql::Expr& syntax, PlaceCall::Kind kind, CallGroup& group) {
    PlaceCall call{.kind = kind};
    check_form(syntax, call);
    Type type = (kind == kPercentRank || kind == kCumeDist ? Type(TypeId::kDouble) : Type::bigint()).not_null();
    if (kind == kNtile) {
      call.count = constant_integer(rows_.bind(syntax.arguments[0])).value_or(0);
      if (call.count < 1) {
        throw_invalid("NTILE takes a constant number of buckets, at least 1", syntax.arguments[0].span);
      }
    } else if (call.shifts()) {
      type = bind_shift(syntax, call, group.operands);
    }
    const std::string text =
        absl::StrCat(call.name(), " ", call.count, " ", call.value, " ", call.distance.value_or(SIZE_MAX), " ",
                     call.otherwise.value_or(SIZE_MAX), call.skips_nulls ? " skips" : "");
    const auto [entry, is_new] = group.place_by_text.try_emplace(text, group.window.places.size());
    if (is_new) {
      group.window.places.push_back(call);
      group.place_columns.push_back({.name = std::string(call.name()), .type = std::move(type)});
    }
    group.place_calls.emplace_back(&syntax, entry->second);
  }

  static void check_form(const sql::Expr& syntax, const PlaceCall& call) {
    const size_t count = syntax.arguments.size();
    if (call.shifts() && (count < 1 || count > 3)) {
      throw_invalid(absl::StrCat(syntax.text, " takes a value, and perhaps an offset and a default"), syntax.span);
    }
    if (!call.shifts() && count != (call.kind == kNtile ? 1 : 0)) {
      throw_invalid(absl::StrCat(syntax.text, call.kind == kNtile ? " takes one argument" : " takes no arguments"),
                    syntax.span);
    }
    if (syntax.clauses->distinct || syntax.clauses->filter || !syntax.clauses->order_by.empty()) {
      throw_invalid(absl::StrCat(syntax.text, " is not an aggregate, so it takes no DISTINCT or FILTER"), syntax.span);
    }
    if (syntax.clauses->ignore_nulls && !call.shifts()) {
      throw_invalid(absl::StrCat(syntax.text, " takes no IGNORE NULLS"), syntax.span);
    }
    if (syntax.clauses->over->frame) {
      throw_invalid(absl::StrCat(syntax.text, " sees its whole partition, so it takes no ROWS or RANGE"), syntax.span);
    }
  }

  // Gives the call's type.
  Type bind_shift(const sql::Expr& syntax, PlaceCall& call, ExpressionList& operands) const {
    const FunctionContext& settings = context_.settings.functions();
    Expression value = rows_.bind(syntax.arguments[0]);
    const Type type = value.type.with_nullable(true);
    call.value = operands.add(std::move(value));
    if (syntax.arguments.size() > 1) {
      const SourceSpan span = syntax.arguments[1].span;
      Expression distance = rows_.bind(syntax.arguments[1]);
      if (!distance.type.is_integer()) {
        throw_invalid(absl::StrCat("the offset of ", syntax.text, " must be a whole number"), span);
      }
      if (const std::optional<int64_t> constant = constant_integer(distance)) {
        call.count = *constant;
      } else {
        call.distance = operands.add(coerce(std::move(distance), Type::bigint(), settings, span));
      }
    }
    call.skips_nulls = syntax.clauses->ignore_nulls && call.count != 0;
    if (call.skips_nulls && call.distance) {
      throw_unsupported("IGNORE NULLS with an offset that is not a constant", syntax.span);
    }
    if (syntax.arguments.size() > 2) {
      const sql::Expr& otherwise = syntax.arguments[2];
      call.otherwise = operands.add(coerce(rows_.bind(otherwise), type, settings, otherwise.span));
    }
    return type;
  }

  void add_node(CallGroup& group) {
    LogicalPlan& plan = context_.plan;
    const size_t first_place = plan[rows_.node].schema.size();
    const size_t first_aggregate = first_place + group.place_columns.size();
    KeyedSide& side = group.input.side;
    // An earlier node may have put the rows out of the order of time.
    Ordering& ordering = group.window.ordering;
    ordering.by_event_time = ordering.by_event_time && plan.role_of(side.working[0], rows_.node).is_time();
    group.input.ordering = ordering;
    side.node = rows_.node;
    side.working.append_range(group.operands.values());
    side.working.append_range(group.aggregates.arguments());
    if (!group.window.revises(false) && group.window.frame.measures()) {
      side.ttl_millis = 0;
    }
    group.window.operands = group.operands.values().size();
    group.window.aggregates = group.aggregates.calls();
    Schema own = std::move(group.place_columns);
    own.resize(own.size() + group.window.aggregates.size());
    for (const auto& [syntax, index] : group.aggregate_calls) {
      own[first_aggregate - first_place + index] = {.name = syntax->text, .type = group.window.aggregates[index].type};
    }
    rows_.node = add_ordered(plan, std::make_shared<OverWindow>(std::move(group.window)), std::move(group.input),
                             std::move(own), group.span);
    define(group.place_calls, first_place);
    define(group.aggregate_calls, first_aggregate);
  }

  void define(const std::vector<std::pair<const sql::Expr*, size_t>>& calls, size_t first) {
    for (const auto& [syntax, index] : calls) {
      rows_.define(*syntax, column_reference(first + index, context_.plan[rows_.node].schema[first + index].type));
    }
  }

  QueryRows& rows_;
  const BindContext& context_;
  std::map<std::string, const sql::Window*> named_;
  ExpressionList keys_;
  std::map<std::string, std::vector<size_t>> by_ordering_;
  std::vector<CallGroup> groups_;
};

}  // namespace

void bind_over_calls(const sql::Select& select, std::span<const sql::Expr* const> later, QueryRows& rows) {
  std::vector<const sql::Expr*> calls;
  for (const sql::Expr* syntax : later) {
    find_over_calls(*syntax, calls);
  }
  std::ranges::stable_partition(calls, [](const sql::Expr* call) { return !PlaceCall::kind_of(call->text); });
  OverBinder binder(select, rows);
  if (calls.size() == 1) {
    binder.share_keys(*calls[0], select);
  }
  for (const sql::Expr* call : calls) {
    binder.add(*call);
  }
  if (!calls.empty()) {
    binder.finish(calls[0]->span);
  }
}

}  // namespace millrace
