#include "planner/join/join_conditions.h"

#include <algorithm>
#include <map>
#include <utility>

#include "functions/call.h"
#include "planner/conditions.h"
#include "planner/expression_walk.h"

namespace millrace {
namespace {

// Conditions are examined only this deep, which bounds the recursion.
constexpr int kMostLevels = 32;
// The search for what the branches of an OR share is quadratic in the conjuncts of one.
constexpr size_t kMostConjunctsCompared = 64;

// Each is NULL if any operand is.
constexpr std::array<std::string_view, 20> kStrictFunctions = {
    "=", "<>", "<",   "<=",   ">",   ">=",  "+",    "-",     "*",     "/",
    "%", "||", "NOT", "CAST", "ABS", "MOD", "LIKE", "UPPER", "LOWER", "CHAR_LENGTH"};

std::array<bool, 2> sides_read(const Expression& expression, size_t left_width) {
  std::array<bool, 2> read = {};
  for_each_column(expression,
                  [&](const Expression& term) { read[term.column < left_width ? kLeftSide : kRightSide] = true; });
  return read;
}

// The one side that an expression reads.
std::optional<size_t> side_of(const Expression& expression, size_t left_width) {
  const auto [left, right] = sides_read(expression, left_width);
  return left == right ? std::nullopt : std::optional(left ? kLeftSide : kRightSide);
}

// The conjuncts that every branch has. The OR implies them.
std::vector<Expression> shared_by_branches(const Expression& either) {
  std::vector<Expression> shared = split_conjuncts(either.arguments[0]);
  shared.resize(std::min(shared.size(), kMostConjunctsCompared));
  for (size_t branch = 1; branch < either.arguments.size() && !shared.empty(); ++branch) {
    const std::vector<Expression> others = split_conjuncts(either.arguments[branch]);
    std::erase_if(shared, [&](const Expression& candidate) {
      return !is_deterministic(candidate) ||
             std::ranges::none_of(others, [&](const Expression& other) { return same_expression(candidate, other); });
    });
  }
  return shared;
}

// What an expression gives where the columns of one side are NULL.
struct Padding {
  size_t side;
  size_t left_width;

  bool makes_null(const Expression& value, int levels) const {
    if (value.kind == Expression::Kind::kColumn) {
      return side_of(value, left_width) == side;
    }
    const auto is_strict = [&](std::string_view name) { return is_call_of(value, name); };
    return levels > 0 && value.function &&
           (value.function->name.starts_with("IN (") || std::ranges::any_of(kStrictFunctions, is_strict)) &&
           std::ranges::any_of(value.arguments, [&](const Expression& each) { return makes_null(each, levels - 1); });
  }

  bool fails(const Expression& condition, int levels) const {
    const auto part_fails = [&](const Expression& part) { return levels > 0 && fails(part, levels - 1); };
    if (is_call_of(condition, "AND") || is_call_of(condition, "IS TRUE")) {
      return std::ranges::any_of(condition.arguments, part_fails);
    }
    if (is_call_of(condition, "OR")) {
      return std::ranges::all_of(condition.arguments, part_fails);
    }
    const bool tests_operand = is_call_of(condition, "IS NOT NULL") || is_call_of(condition, "IS FALSE");
    return makes_null(tests_operand ? condition.arguments[0] : condition, levels);
  }
};

// Whether it says `a IS NULL AND b IS NULL` of the operands of an equality.
bool says_both_null(const Expression& condition, const Expression& equal) {
  const auto tests = [&](size_t part, size_t operand) {
    const Expression& test = condition.arguments[part];
    const Expression& value = equal.arguments[operand];
    return is_call_of(test, "IS NULL") &&
           (same_expression(test.arguments[0], value) ||
            (is_call_of(value, "CAST") && same_expression(test.arguments[0], value.arguments[0])));
  };
  return is_call_of(condition, "AND") && condition.arguments.size() == 2 &&
         ((tests(0, 0) && tests(1, 1)) || (tests(0, 1) && tests(1, 0)));
}

const Expression* under_is_true(const Expression& condition) {
  return is_call_of(condition, "IS TRUE") ? condition.arguments.data() : &condition;
}

bool share_encoding(const Type& left, const Type& right) {
  return left.with_nullable(true) == right.with_nullable(true) ||
         (left.layout() == Layout::kBytes && right.layout() == Layout::kBytes) ||
         (left.id() == right.id() && left.fields().empty() && left.scale() == right.scale());
}

// Gives both values one encoding. Returns false if values that differ may then be equal.
bool unify_key(Equality& key, const FunctionContext& functions, SourceSpan span) {
  const std::optional<Type> common = common_type({key.values[0].type, key.values[1].type});
  if (!common || share_encoding(key.values[0].type, key.values[1].type)) {
    return true;
  }
  bool exact = true;
  for (Expression& value : key.values) {
    const Type& type = value.type;
    if (share_encoding(type, *common)) {
      continue;
    }
    // Two decimals may have more digits between them than one can hold.
    const bool fits =
        common->id() != TypeId::kDecimal ||
        (type.scale() <= common->scale() && type.precision() - type.scale() <= common->precision() - common->scale());
    value = (fits ? coerce : make_try_cast)(std::move(value), *common, functions, span);
    exact &= fits;
  }
  return exact;
}

struct ShiftedColumn {
  size_t column = 0;
  int64_t millis = 0;
};

// A column, with constant intervals added and subtracted.
std::optional<ShiftedColumn> as_shifted_column(const Expression& value) {
  const auto is_interval = [](const Expression& term) {
    return term.literal && term.type.id() == TypeId::kIntervalDayTime && !term.literal->is_null(0);
  };
  constexpr int64_t kLongest = int64_t{1} << 48;  // Thousands of years.
  int64_t millis = 0;
  const Expression* term = &value;
  while ((is_call_of(*term, "+") || is_call_of(*term, "-")) && term->arguments.size() == 2) {
    const size_t interval = is_call_of(*term, "+") && is_interval(term->arguments[0]) ? 0 : 1;
    if (!is_interval(term->arguments[interval])) {
      return std::nullopt;
    }
    const int64_t step = std::clamp(term->arguments[interval].literal->values<int64_t>()[0], -kLongest, kLongest);
    millis += is_call_of(*term, "+") ? step : -step;
    term = &term->arguments[1 - interval];
  }
  // Flink sees through a CAST here that changes no value.
  if (is_call_of(*term, "CAST") && term->arguments[0].type == term->type) {
    term = term->arguments.data();
  }
  if (term->kind != Expression::Kind::kColumn || !term->type.is_timestamp()) {
    return std::nullopt;
  }
  return ShiftedColumn{.column = term->column, .millis = millis};
}

}  // namespace

void move_columns(Expression& expression, size_t from, size_t to) {
  for_each_column(expression, [&](Expression& term) { term.column += term.column >= from ? to - from : 0; });
}

std::vector<Expression> split_join_condition(Expression condition) {
  std::vector<Expression> conjuncts;
  for (Expression& conjunct : split_conjuncts(std::move(condition))) {
    if (is_call_of(conjunct, "OR")) {
      conjuncts.append_range(shared_by_branches(conjunct));
    }
    if (!is_true(conjunct)) {
      conjuncts.push_back(std::move(conjunct));
    }
  }
  return conjuncts;
}

std::vector<Expression> take_conditions_on(size_t side, size_t left_width, std::vector<Expression>& conditions) {
  std::vector<Expression> taken;
  for (Expression& condition : std::exchange(conditions, {})) {
    if (sides_read(condition, left_width)[1 - side] || !is_deterministic(condition)) {
      conditions.push_back(std::move(condition));
    } else {
      move_columns(taken.emplace_back(std::move(condition)), left_width, 0);
    }
  }
  return taken;
}

bool rejects_padding(const Expression& condition, size_t side, size_t left_width) {
  return Padding{.side = side, .left_width = left_width}.fails(condition, kMostLevels);
}

std::optional<Equality> as_equality(const Expression& condition) {
  const Expression* equal = under_is_true(condition);
  const bool null_safe = is_call_of(*equal, "OR") && equal->arguments.size() == 2;
  if (null_safe) {
    const std::vector<Expression>& branches = equal->arguments;
    const size_t nulls = is_call_of(branches[0], "AND") ? 0 : 1;
    equal = under_is_true(branches[1 - nulls]);
    if (!is_call_of(*equal, "=") || !says_both_null(branches[nulls], *equal)) {
      return std::nullopt;
    }
  }
  if (!is_call_of(*equal, "=") || !is_deterministic(*equal)) {
    return std::nullopt;
  }
  return Equality{.values = {equal->arguments[0], equal->arguments[1]}, .null_safe = null_safe};
}

std::optional<Equality> as_join_key(const Expression& condition, size_t left_width) {
  std::optional<Equality> key = as_equality(condition);
  if (!key) {
    return std::nullopt;
  }
  auto& [left, right] = key->values;
  if (side_of(left, left_width) == kRightSide) {
    std::swap(left, right);
  }
  if (side_of(left, left_width) != kLeftSide || side_of(right, left_width) != kRightSide) {
    return std::nullopt;
  }
  move_columns(right, left_width, 0);
  return key;
}

bool add_key(Equality key, const FunctionContext& functions, SourceSpan span, JoinRule& rule,
             std::span<KeyedSide> sides) {
  const bool exact = unify_key(key, functions, span);
  rule.null_safe.push_back(key.null_safe);
  sides[kLeftSide].keys.push_back(std::move(key.values[kLeftSide]));
  sides[kRightSide].keys.push_back(std::move(key.values[kRightSide]));
  return exact;
}

std::optional<TimeComparison> as_time_comparison(const Expression& condition, size_t left_width) {
  const auto is_named = [&](std::string_view name) { return is_call_of(condition, name); };
  if (std::ranges::none_of(std::array{"=", "<", "<=", ">", ">="}, is_named)) {
    return std::nullopt;
  }
  std::optional<ShiftedColumn> left = as_shifted_column(condition.arguments[0]);
  std::optional<ShiftedColumn> right = as_shifted_column(condition.arguments[1]);
  if (!left || !right || (left->column < left_width) == (right->column < left_width)) {
    return std::nullopt;
  }
  const std::string& name = condition.function->name;
  bool below = name.contains('<');
  bool above = name.contains('>');
  if (left->column >= left_width) {
    std::swap(left, right);
    std::swap(below, above);
  }
  const int64_t bound = right->millis - left->millis;
  const int64_t margin = name.contains('=') ? 0 : 1;
  return TimeComparison{.columns = {left->column, right->column - left_width},
                        .lower = below ? std::nullopt : std::optional(bound + margin),
                        .upper = above ? std::nullopt : std::optional(bound - margin)};
}

void set_condition(std::vector<Expression> conditions, size_t left_width, JoinRule& rule, std::span<KeyedSide> sides) {
  if (conditions.empty()) {
    return;
  }
  Expression& condition = rule.condition.emplace(conjunction(std::move(conditions)));
  // Where it only asks whether a column is NULL, the answer is stored and not the value. A semi or anti join then has
  // few different rows on its right side.
  std::map<std::pair<size_t, bool>, std::vector<Expression*>> uses;
  for (std::vector<Expression*> pending = {&condition}; !pending.empty();) {
    Expression& term = *pending.back();
    pending.pop_back();
    if (term.kind == Expression::Kind::kColumn) {
      uses[{term.column, false}].push_back(&term);
    } else if (is_call_of(term, "IS NULL") && term.arguments[0].kind == Expression::Kind::kColumn) {
      uses[{term.arguments[0].column, true}].push_back(&term);
    } else {
      std::ranges::transform(term.arguments, std::back_inserter(pending), [](Expression& each) { return &each; });
    }
  }
  for (const auto& [what, terms] : uses) {
    const size_t side = what.first < left_width ? kLeftSide : kRightSide;
    move_columns(sides[side].working.emplace_back(*terms[0]), left_width, 0);
    for (Expression* term : terms) {
      *term = column_reference(rule.tested[0] + rule.tested[1], term->type);
    }
    ++rule.tested[side];
  }
}

}  // namespace millrace
