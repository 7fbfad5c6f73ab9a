#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "functions/builtins.h"
#include "functions/in_list.h"
#include "functions/type_rules.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

using enum Family;

// The outcomes for which an operator is true. NaN is unordered: none of them.
struct Accepted {
  bool less = false;
  bool equal = false;
  bool greater = false;
  bool negated = false;

  template <typename T>
  bool operator()(const T& left, const T& right) const {
    if constexpr (std::is_same_v<T, std::string_view>) {
      // Equality alone can often be told from the lengths.
      return less || greater ? (*this)(left.compare(right), 0) : (left == right) != negated;
    } else {
      return static_cast<bool>((less & (left < right)) | (equal & (left == right)) | (greater & (left > right))) !=
             negated;
    }
  }
};

Accepted accepted_by(std::string_view name) {
  if (name == "<>") {
    return {.equal = true, .negated = true};
  }
  return {.less = name.contains('<'), .equal = name.contains('='), .greater = name.contains('>')};
}

// A value that overflows at the other's scale is further from zero than any decimal.
Int128 scale_saturating(Int128 value, Int128 factor) {
  Int128 scaled = 0;
  if (__builtin_mul_overflow(value, factor, &scaled)) {
    return value < 0 ? -kPowersOfTen.back() : kPowersOfTen.back();
  }
  return scaled;
}

Kernel compare_decimals(Binding& binding, Accepted accepted) {
  binding.convert(0, as_decimal(binding.type(0)));
  binding.convert(1, as_decimal(binding.type(1)));
  const int difference = binding.type(0).scale() - binding.type(1).scale();
  const Int128 left_factor = kPowersOfTen[std::max(-difference, 0)];
  const Int128 right_factor = kPowersOfTen[std::max(difference, 0)];
  return vectorize([=](Int128 left, Int128 right) {
    return accepted(scale_saturating(left, left_factor), scale_saturating(right, right_factor));
  });
}

// Text that meets a time, a boolean or a number is read as one. As in Flink, a test for equality with a column's text
// that cannot be read is unknown, while any other such text fails the row.
void read_text_operand(Binding& binding, bool is_equality) {
  for (const size_t side : {0U, 1U}) {
    const Type& other = binding.type(1 - side);
    Expression& text = binding.arguments[side];
    if (text.type.is_text() && (is_datetime(other) || other.is_numeric() || other.id() == TypeId::kBoolean)) {
      const auto read = is_equality && !text.literal ? make_try_cast : coerce;
      text = read(std::move(text), other.is_integer() ? Type::bigint() : other, binding.context, binding.span);
    }
  }
}

Kernel comparison_kernel(Binding& binding, Accepted accepted) {
  const Type left = binding.type(0);
  const Type right = binding.type(1);
  const std::optional<Type> common = common_type({left, right});
  if (!common || (is_nested(*common) && (accepted.less || accepted.greater))) {
    binding.reject();
  }
  if (is_nested(*common)) {
    binding.unify();
    return vectorize([accepted](Cell a, Cell b) { return same_value(a, b) != accepted.negated; });
  }
  if (common->id() == TypeId::kDecimal) {
    return compare_decimals(binding, accepted);
  }
  for (const size_t side : {0U, 1U}) {
    if (common->is_floating() && !binding.type(side).is_floating()) {
      binding.convert(side, Type(TypeId::kDouble));
    } else if (common->is_timestamp() && binding.type(side).id() != common->id()) {
      binding.convert(side, *common);
    }
  }
  return visit_value_type(*common,
                          [&]<typename T>() { return vectorize([accepted](T a, T b) { return accepted(a, b); }); });
}

bool is_row_constructor(const Expression& expression) {
  return expression.function && expression.function->name == "ROW" &&
         expression.function->notation == Notation::kFunction;
}

// (a, b) = (c, d) means a = c AND b = d, so a NULL field makes it unknown.
std::optional<Expression> compare_field_by_field(Binding& binding) {
  const auto is_spelled_out = [](const Expression& each) {
    return each.type.id() == TypeId::kRow && (each.literal || is_row_constructor(each));
  };
  if (!std::ranges::all_of(binding.arguments, is_spelled_out) ||
      binding.type(0).fields().size() != binding.type(1).fields().size()) {
    return std::nullopt;
  }
  const auto field = [&](size_t side, size_t index) {
    Expression& row = binding.arguments[side];
    return row.literal ? make_field_access(row, row.type.fields()[index].name, binding.span)
                       : std::move(row.arguments[index]);
  };
  std::vector<Expression> equalities;
  for (size_t i = 0; i < binding.type(0).fields().size(); ++i) {
    equalities.push_back(binding.resolve("=", field(0, i), field(1, i)));
  }
  return binding.resolve("AND", std::move(equalities));
}

bool mixes_text_and_number(const Type& left, const Type& right) {
  return (left.is_text() && right.is_numeric()) || (left.is_numeric() && right.is_text());
}

Expression bind_comparison(Binding& binding) {
  binding.expect({kAny, kAny});
  binding.infer_null_types(Type::integer());
  const Accepted accepted = accepted_by(binding.name);
  const bool is_equality = !accepted.less && !accepted.greater;
  if (is_equality && mixes_text_and_number(binding.type(0), binding.type(1))) {
    throw_invalid(absl::StrCat("'", binding.name, "' does not compare a string with a number; CAST one of them"),
                  binding.span);
  }
  if (binding.name == "=") {
    if (std::optional<Expression> by_field = compare_field_by_field(binding)) {
      return *std::move(by_field);
    }
  }
  read_text_operand(binding, is_equality);
  Kernel kernel = comparison_kernel(binding, accepted);
  return binding.strict_call(Type::boolean(), std::move(kernel));
}

Expression negate_if(bool negated, Expression condition, const Binding& binding) {
  return negated ? binding.resolve("NOT", std::move(condition)) : std::move(condition);
}

Expression bind_distinct(Binding& binding) {
  binding.expect({kAny, kAny});
  std::vector<Expression> left = binding.copies(0, 2);
  std::vector<Expression> right = binding.copies(1, 2);
  Expression both_null = binding.resolve("AND", binding.resolve("IS NULL", std::move(left[0])),
                                         binding.resolve("IS NULL", std::move(right[0])));
  Expression equal = binding.resolve("IS TRUE", binding.resolve("=", std::move(left[1]), std::move(right[1])));
  return negate_if(binding.name == "IS DISTINCT FROM", binding.resolve("OR", std::move(both_null), std::move(equal)),
                   binding);
}

Expression bind_between(Binding& binding) {
  binding.expect({kAny, kAny, kAny});
  const auto within = [&](size_t low, size_t high) {
    std::vector<Expression> value = binding.copies(0, 2);
    return binding.resolve("AND", binding.resolve(">=", std::move(value[0]), binding.copies(low, 1)[0]),
                           binding.resolve("<=", std::move(value[1]), binding.copies(high, 1)[0]));
  };
  Expression condition =
      binding.name.ends_with("SYMMETRIC") ? binding.resolve("OR", within(1, 2), within(2, 1)) : within(1, 2);
  return negate_if(binding.name.starts_with("NOT"), std::move(condition), binding);
}

// The constants of an IN list, converted to the type of the value that is looked up.
template <typename T>
Kernel look_up_in(const std::vector<Expression>& constants) {
  using Key = std::conditional_t<std::is_same_v<T, std::string_view>, std::string,
                                 std::conditional_t<std::is_same_v<T, Timestamp>, std::pair<int64_t, int64_t>, T>>;
  constexpr auto kKeyOf = [](T value) {
    if constexpr (std::is_same_v<T, Timestamp>) {
      return Key(value.seconds, value.nanos);
    } else {
      return value;
    }
  };
  auto keys = std::make_shared<absl::flat_hash_set<Key>>();
  for (const Expression& constant : constants) {
    keys->emplace(kKeyOf(Reader<T>({.column = constant.literal.get()})[0]));
  }
  return vectorize([keys, kKeyOf](T value) { return keys->contains(kKeyOf(value)); });
}

// A kernel whose list in_list() can find again.
struct ListKernel {
  Kernel look_up;
  std::shared_ptr<const std::vector<Expression>> constants;

  Operand operator()(Call& call) const { return look_up(call); }
};

Expression make_lookup(Expression value, const std::vector<Expression>& constants) {
  const auto write = [](std::string* out, const Expression& constant) { out->append(to_string(constant, {})); };
  BoundFunction function{.name = absl::StrCat("IN (", absl::StrJoin(constants, ", ", write), ")"),
                         .notation = Notation::kPostfix,
                         .kernel = ListKernel{.look_up = visit_value_type(
                                                  value.type, [&]<typename T>() { return look_up_in<T>(constants); }),
                                              .constants = std::make_shared<std::vector<Expression>>(constants)}};
  const Type type = Type::boolean().with_nullable(value.type.nullable());
  return make_call(std::move(function), type, {std::move(value)});
}

// The constant in the looked-up value's type, if that type holds it exactly.
std::optional<Expression> as_key(const Expression& candidate, const Binding& binding) {
  const Type& type = binding.type(0);
  if (!candidate.literal || candidate.literal->is_null(0) || is_nested(type) || !common_type({type, candidate.type})) {
    return std::nullopt;
  }
  if (type.layout() == Layout::kBytes) {
    return candidate;
  }
  Expression key = make_try_cast(candidate, type, binding.context, binding.span);
  return is_true(binding.resolve("=", key, candidate)) ? std::optional(std::move(key)) : std::nullopt;
}

Expression bind_in(Binding& binding) {
  binding.expect_all(kAny, 2);
  binding.infer_null_types(Type::integer());
  std::vector<Expression> keys;
  std::vector<Expression> others;
  for (size_t i = 1; i < binding.size(); ++i) {
    // Unlike =, IN takes text beside numbers, and brings each candidate to the type of the value.
    if (mixes_text_and_number(binding.type(0), binding.type(i)) ||
        (binding.type(i).is_text() && binding.arguments[i].literal && is_datetime(binding.type(0)))) {
      binding.convert(i, binding.type(0));
    }
    if (std::optional<Expression> key = as_key(binding.arguments[i], binding)) {
      keys.push_back(*std::move(key));
    } else {
      others.push_back(std::move(binding.arguments[i]));
    }
  }
  std::vector<Expression> values = binding.copies(0, others.size());
  std::vector<Expression> tests;
  if (!keys.empty()) {
    tests.push_back(make_lookup(std::move(binding.arguments[0]), keys));
  }
  for (size_t i = 0; i < others.size(); ++i) {
    tests.push_back(binding.resolve("=", std::move(values[i]), std::move(others[i])));
  }
  return negate_if(binding.name == "NOT IN", binding.resolve("OR", std::move(tests)), binding);
}

Expression bind_quantified(Binding& binding) {
  binding.expect_all(kAny, 2);
  const std::string_view comparison = binding.name.substr(0, binding.name.find(' '));
  std::vector<Expression> tests = binding.copies(0, binding.size() - 1);
  for (size_t i = 0; i < tests.size(); ++i) {
    tests[i] = binding.resolve(comparison, std::move(tests[i]), std::move(binding.arguments[i + 1]));
  }
  return binding.resolve(binding.name.ends_with("ALL") ? "AND" : "OR", std::move(tests));
}

template <typename T>
Kernel pick_extreme(bool greatest) {
  return [greatest, cells = PodVector<Cell>(), nulls = RowMask()](Call& call) mutable {
    call.evaluate_arguments();
    copy_mask(call.skipped(), nulls);
    cells.resize(call.rows());
    for (size_t i = 0; i < call.argument_count(); ++i) {
      mark_nulls(call.argument(i), nulls);
    }
    for (size_t row = 0; row < call.rows(); ++row) {
      Operand best = call.argument(0);
      for (size_t i = 1; i < call.argument_count(); ++i) {
        const T held = Reader<T>(best)[row];
        const T next = Reader<T>(call.argument(i))[row];
        best = (greatest ? held < next : next < held) ? call.argument(i) : best;
      }
      cells[row] = nulls[row] == 0 ? best[row] : Cell{};
    }
    return call.result_of(cells);
  };
}

Expression bind_extreme(Binding& binding) {
  binding.expect_all(kAny, 1);
  const Type type = binding.unify();
  if (is_nested(type)) {
    binding.reject();
  }
  const bool greatest = binding.name == "GREATEST";
  return binding.strict_call(type, visit_value_type(type, [&]<typename T>() { return pick_extreme<T>(greatest); }));
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "=,<>",
     .syntax = "a = b, a <> b",
     .doc = "Tests two values of related types for equality. A string beside a date or time is read as one.",
     .example = {"DATE '2024-03-05' = '2024-03-05'", "TRUE"},
     .bind = bind_comparison,
     .notation = Notation::kOperator},
    {.names = "<,<=,>,>=",
     .syntax = "a < b, a <= b, a > b, a >= b",
     .doc = "Orders numbers, strings, booleans, times or intervals. Strings are ordered by code point.",
     .example = {"2 < 2.5", "TRUE"},
     .bind = bind_comparison,
     .notation = Notation::kOperator},
    {.names = "IS DISTINCT FROM,IS NOT DISTINCT FROM",
     .syntax = "a IS [NOT] DISTINCT FROM b",
     .doc = "Compares with NULL as a value like any other. Never NULL.",
     .example = {"1 IS DISTINCT FROM CAST(NULL AS INT)", "TRUE"},
     .bind = bind_distinct},
    {.names = "BETWEEN,NOT BETWEEN,BETWEEN SYMMETRIC,NOT BETWEEN SYMMETRIC",
     .syntax = "a [NOT] BETWEEN [SYMMETRIC] low AND high",
     .doc = "Tests a range that includes its ends. With SYMMETRIC the ends may come in either order.",
     .example = {"5 BETWEEN SYMMETRIC 9 AND 1", "TRUE"},
     .bind = bind_between},
    {.names = "IN,NOT IN",
     .syntax = "a [NOT] IN (b, ...)",
     .doc = "Tests whether a value is in a list. NULL if it is not found and the list holds a NULL.",
     .example = {"'b' IN ('a', 'b')", "TRUE"},
     .bind = bind_in},
    {.names = "= SOME,<> SOME,< SOME,<= SOME,> SOME,>= SOME,= ALL,<> ALL,< ALL,<= ALL,> ALL,>= ALL",
     .syntax = "a > ANY|SOME|ALL (b, ...), and likewise with the other comparisons",
     .doc = "Whether the comparison holds for any value of a list, or for all.",
     .example = {"3 > ALL (1, 2)", "TRUE"},
     .bind = bind_quantified},
    {.names = "GREATEST,LEAST",
     .syntax = "GREATEST(a, ...), LEAST(a, ...)",
     .doc = "The largest or the smallest argument.",
     .example = {"GREATEST(1, 2.5, 2)", "2.5"},
     .bind = bind_extreme},
};

}  // namespace

std::span<const Expression> in_list(const Expression& expression) {
  const auto* kernel = expression.function ? expression.function->kernel.target<ListKernel>() : nullptr;
  return kernel != nullptr ? *kernel->constants : std::span<const Expression>();
}

std::span<const FunctionDefinition> comparison_functions() { return kFunctions; }

}  // namespace millrace
