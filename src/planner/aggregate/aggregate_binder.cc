#include "planner/aggregate/aggregate_binder.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "functions/call.h"
#include "planner/aggregate/grouping_sets.h"
#include "planner/binding/literals.h"
#include "planner/join/join_hints.h"
#include "planner/window/window_aggregate_binder.h"

namespace millrace {
namespace {

using Kind = sql::Expr::Kind;

constexpr size_t kMostGroupingArguments = 63;  // A bit for each.

bool is_grouping_call(const sql::Expr& syntax) {
  return syntax.kind == Kind::kCall &&
         (syntax.text == "GROUPING" || syntax.text == "GROUPING_ID" || syntax.text == "GROUP_ID");
}

// Over a join, the hint is the join's.
std::optional<int64_t> ttl_of_groups(const sql::Select& select) {
  if (!select.from || !select.from->joins.empty() || select.from->kind == sql::TableRef::Kind::kParenthesized) {
    return std::nullopt;
  }
  check_ttl_hints(select);
  return hinted_ttl(select.hints, *select.from);
}

// Flink sorts the keys in batch mode.
void check_keys(std::span<const Expression> keys, const BindContext& context, SourceSpan span) {
  for (const Expression& key : keys) {
    if (context.settings.batch_mode() && (key.type.id() == TypeId::kMap || key.type.id() == TypeId::kMultiset)) {
      throw_invalid(absl::StrCat("in batch mode, GROUP BY and DISTINCT take no ", key.type.to_string(),
                                 "; use its elements, or CAST it to STRING"),
                    span);
    }
  }
}

class GroupingBinder {
 public:
  GroupingBinder(const sql::Select& select, std::span<const sql::Expr* const> later, QueryRows& rows, SourceSpan span)
      : select_(select), later_(later), rows_(rows), context_(rows.context()), span_(span) {}

  void run() && {
    find_calls();
    if (select_.group_by.empty() && !select_.having && aggregates_.empty() && grouping_calls_.empty()) {
      return;
    }
    window_ = bind_group_window(select_, later_, rows_);
    sets_ = list_grouping_sets(select_.group_by, [this](const sql::Expr& element) { return bind_key(element); });
    if (window_ && sets_.size() > 1) {
      throw_invalid("grouping sets need the window in FROM, as in TUMBLE(TABLE t, DESCRIPTOR(time_column), size)",
                    window_->call->span);
    }
    Grouping grouping = bind_calls();
    bind_grouping_calls();
    if (sets_.size() > 1) {
      expand_grouping_sets(grouping, sets_, context_, span_);
    }
    define_keys_where_needed(grouping.keys);
    const std::optional<NodeId> windows = add_window_aggregate(grouping, context_, span_);
    enter_groups(windows ? *windows : add_aggregate(std::move(grouping), context_, span_));
  }

 private:
  // Calls `visit` as walk_syntax() does, for the later expressions outside the calls that are computed here.
  template <typename Visit>
  void walk_later(Visit visit) {
    for (const sql::Expr* expression : later_) {
      walk_syntax(*expression, [&](const sql::Expr& part) {
        return visit(part) && !is_aggregate_call(part, context_) && !is_grouping_call(part);
      });
    }
  }

  void find_calls() {
    walk_later([&](const sql::Expr& part) {
      if (is_aggregate_call(part, context_)) {
        aggregates_.push_back(&part);
      } else if (is_grouping_call(part)) {
        grouping_calls_.push_back(&part);
      }
      return true;
    });
  }

  KeySet bind_key(const sql::Expr& element) {
    if (!window_ || window_->call != &element) {
      key_forms_.emplace(element.kind, element.text);
      return {keys_.add(rows_.bind(element))};
    }
    KeySet set;
    for (const Expression& key : window_->keys) {
      set.insert(keys_.add(key));
    }
    return set;
  }

  // The first column after the keys and the set's number.
  size_t first_call() const { return keys_.values().size() + (sets_.size() > 1 ? 1 : 0); }

  Grouping bind_calls() {
    const bool never_empty = std::ranges::none_of(sets_, &KeySet::empty);
    const auto bind = [this](const sql::Expr& argument) { return rows_.bind(argument); };
    AggregateList list;
    for (const sql::Expr* call : aggregates_) {
      const size_t place = list.add(*call, bind, context_, never_empty);
      definitions_.emplace_back(call, column_reference(first_call() + place, list.calls()[place].type));
    }
    check_keys(keys_.values(), context_, span_);
    return {.input = rows_.node,
            .keys = keys_.values(),
            .arguments = list.arguments(),
            .calls = list.calls(),
            .ttl_millis = ttl_of_groups(select_)};
  }

  std::vector<size_t> keys_named_by(const sql::Expr& call) const {
    if (call.arguments.empty() || call.arguments.size() > kMostGroupingArguments) {
      throw_invalid(absl::StrCat(call.text, " takes from 1 to ", kMostGroupingArguments, " keys of GROUP BY"),
                    call.span);
    }
    std::vector<size_t> keys;
    for (const sql::Expr& argument : call.arguments) {
      const std::optional<size_t> key = keys_.find(rows_.bind(argument));
      if (!key) {
        throw_invalid(absl::StrCat("an argument of ", call.text, " must be a key of GROUP BY"), argument.span);
      }
      keys.push_back(*key);
    }
    return keys;
  }

  void bind_grouping_calls() {
    for (const sql::Expr* call : grouping_calls_) {
      const bool numbers_repeats = call->text == "GROUP_ID";
      if (call->clauses || (numbers_repeats && !call->arguments.empty())) {
        throw_invalid(
            absl::StrCat(call->text, call->clauses ? " takes no DISTINCT, FILTER or OVER" : " takes no arguments"),
            call->span);
      }
      definitions_.emplace_back(
          call, value_by_set(numbers_repeats ? repeat_numbers(sets_) : grouping_masks(sets_, keys_named_by(*call))));
    }
  }

  Expression value_by_set(std::span<const int64_t> values) const {
    if (std::ranges::count(values, values[0]) == std::ssize(values)) {
      return bigint_literal(values[0]);
    }
    context_.plan.charge(values.size(), span_);
    const auto call = [this](std::string_view name, std::vector<Expression> arguments) {
      return context_.functions.resolve(name, std::move(arguments), context_.settings.functions(), span_);
    };
    std::vector<Expression> items;
    std::ranges::transform(values, std::back_inserter(items), bigint_literal);
    const Expression set = column_reference(keys_.values().size(), Type::integer().not_null());
    Expression value = call("ITEM", {call("ARRAY", std::move(items)), call("+", {set, bigint_literal(1)})});
    value.type = value.type.not_null();
    return value;
  }

  // Keys are usually recognised in an expression once it is bound. That is too late for a key that grouping sets make
  // nullable, which changes what is built on it, and for a comparison, which a CASE takes apart.
  void define_keys_where_needed(std::span<const Expression> after) {
    const auto can_wait = [](const Expression& key, const Expression& now) {
      return key.type == now.type && !(key.function && key.function->name == "=");
    };
    if (std::ranges::equal(keys_.values(), after.first(keys_.values().size()), can_wait)) {
      return;
    }
    walk_later([&](const sql::Expr& part) {
      const std::optional<size_t> key = key_spelled_by(part);
      if (key) {
        definitions_.emplace_back(&part, column_reference(*key, after[*key].type));
      }
      return !key;
    });
  }

  std::optional<size_t> key_spelled_by(const sql::Expr& syntax) const {
    if (!key_forms_.contains({syntax.kind, syntax.text})) {
      return std::nullopt;
    }
    try {
      const Expression value = rows_.bind(syntax);
      return value.kind == Expression::Kind::kLiteral ? std::nullopt : keys_.find(value);
    } catch (const Error&) {
      return std::nullopt;  // It has an aggregate in it, or is an alias. A real fault is reported when it is bound.
    }
  }

  void enter_groups(NodeId groups) {
    std::vector<QueryRows::GroupKey> keys;
    for (const Expression& key : keys_.values()) {
      keys.push_back(
          {.before = key, .after = column_reference(keys.size(), context_.plan[groups].schema[keys.size()].type)});
    }
    rows_.group(groups, std::move(keys));
    for (auto& [syntax, value] : definitions_) {
      rows_.define(*syntax, std::move(value));
    }
    if (window_) {
      for (const auto& [call, value] : window_->properties) {
        rows_.define(*call, rows_.over_rows(value, call->span));
      }
    }
  }

  const sql::Select& select_;
  std::span<const sql::Expr* const> later_;
  QueryRows& rows_;
  const BindContext& context_;
  SourceSpan span_;

  std::vector<const sql::Expr*> aggregates_;
  std::vector<const sql::Expr*> grouping_calls_;
  std::optional<GroupWindow> window_;
  ExpressionList keys_;
  std::set<std::pair<Kind, std::string>> key_forms_;
  std::vector<KeySet> sets_;
  std::vector<std::pair<const sql::Expr*, Expression>> definitions_;  // Over the columns of the groups.
};

}  // namespace

void bind_grouping(const sql::Select& select, std::span<const sql::Expr* const> later, QueryRows& rows,
                   SourceSpan span) {
  GroupingBinder(select, later, rows, span).run();
}

NodeId add_distinct(NodeId input, const BindContext& context, SourceSpan span) {
  Grouping grouping{.input = input, .keys = context.plan.columns_of(input)};
  check_keys(grouping.keys, context, span);
  const std::optional<NodeId> windows = add_window_aggregate(grouping, context, span);
  return windows ? *windows : add_aggregate(std::move(grouping), context, span);
}

}  // namespace millrace
