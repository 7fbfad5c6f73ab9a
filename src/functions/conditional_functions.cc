// The forms that are not simply NULL when an argument is. Each evaluates an argument only for the rows that reach it,
// so a condition can guard against an error.

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <utility>

#include "functions/builtins.h"
#include "functions/case_lookup.h"
#include "functions/vectorize.h"

namespace millrace {
namespace {

using enum Family;

// A BOOLEAN operand's flags, without a branch per row.
class Truths {
 public:
  explicit Truths(Operand operand)
      : values_(operand.column->values<uint8_t>().data()),
        nulls_(operand.column->nulls().data()),
        index_mask_(operand.constant ? 0 : SIZE_MAX) {}

  uint8_t is_null(size_t row) const { return nulls_[row & index_mask_]; }
  uint8_t is_true(size_t row) const { return values_[row & index_mask_]; }
  uint8_t is(uint8_t value, size_t row) const { return (is_true(row) ^ value ^ 1U) & (is_null(row) ^ 1U); }

 private:
  const uint8_t* values_;
  const uint8_t* nulls_;
  size_t index_mask_;
};

// One FALSE decides AND, and one TRUE decides OR.
Kernel connect(uint8_t decisive) {
  return [decisive, decided = RowMask()](Call& call) mutable {
    const size_t rows = call.rows();
    uint8_t* values = call.output().extend<uint8_t>(rows).data();
    uint8_t* unknown = call.output().nulls().data();
    copy_mask(call.skipped(), decided);
    uint8_t* done = decided.data();
    for (size_t i = 0; i < call.argument_count() && !all_set(decided); ++i) {
      const Truths truths(call.evaluate_argument(i, decided));
      for (size_t row = 0; row < rows; ++row) {
        unknown[row] |= truths.is_null(row);
        done[row] |= truths.is(decisive, row);
      }
    }
    for (size_t row = 0; row < rows; ++row) {
      unknown[row] &= done[row] ^ 1U;
      values[row] = (done[row] ^ decisive ^ 1U) & (unknown[row] ^ 1U);
    }
    return call.result();
  };
}

Expression bind_connective(Binding& binding) {
  binding.expect_all(kBoolean, 1);
  if (binding.size() == 1) {
    return std::move(binding.arguments[0]);
  }
  return binding.strict_call(Type::boolean(), connect(binding.name == "OR" ? 1 : 0));
}

Expression bind_not(Binding& binding) {
  binding.expect({kBoolean});
  return binding.strict_call(Type::boolean(), vectorize([](int64_t value) { return value == 0; }));
}

Expression bind_test(Binding& binding) {
  const bool tests_value = binding.name.ends_with("TRUE") || binding.name.ends_with("FALSE");
  binding.expect({binding.name.ends_with("NULL") ? kAny : kBoolean});
  const uint8_t wanted = binding.name.ends_with("TRUE") ? 1 : 0;
  const uint8_t negated = binding.name.contains("NOT") ? 1 : 0;
  return binding.call(Type::boolean().not_null(), [=](Call& call) {
    const Truths truths(call.evaluate_argument(0));
    const std::span<uint8_t> values = call.output().extend<uint8_t>(call.rows());
    for (size_t row = 0; row < values.size(); ++row) {
      values[row] = (tests_value ? truths.is(wanted, row) : truths.is_null(row)) ^ negated;
    }
    return call.result();
  });
}

// Gives each row the value of one of the arguments.
class Chooser {
 public:
  void start(const Call& call) {
    copy_mask(call.skipped(), decided_);
    cells_.clear();
    cells_.append_copies(call.rows(), Cell{});
  }
  const RowMask& decided() const { return decided_; }

  // Evaluates an argument for the rows that `others` leaves out. Those take its value, unless it is a NULL to pass
  // over.
  void take(Call& call, size_t index, const RowMask& others, bool pass_over_nulls) {
    if (all_set(others)) {
      return;
    }
    const Operand values = call.evaluate_argument(index, others);
    for (size_t row = 0; row < cells_.size(); ++row) {
      if (others[row] == 0 && !(pass_over_nulls && values.is_null(row))) {
        cells_[row] = values[row];
        decided_[row] = 1;
      }
    }
  }
  Operand finish(Call& call) const { return call.result_of(cells_); }

 private:
  RowMask decided_;
  PodVector<Cell> cells_;
};

Kernel case_kernel() {
  return [chooser = Chooser(), others = RowMask()](Call& call) mutable {
    chooser.start(call);
    others.resize(call.rows());
    const size_t otherwise = call.argument_count() - 1;
    for (size_t i = 0; i < otherwise && !all_set(chooser.decided()); i += 2) {
      const Truths condition(call.evaluate_argument(i, chooser.decided()));
      for (size_t row = 0; row < others.size(); ++row) {
        others[row] = chooser.decided()[row] | (condition.is_true(row) ^ 1U);
      }
      chooser.take(call, i + 1, others, false);
    }
    chooser.take(call, otherwise, chooser.decided(), false);
    return chooser.finish(call);
  };
}

// Where TIMESTAMP meets TIMESTAMP_LTZ, CASE has the kind of its first result.
void align_timestamps(Binding& binding, const std::vector<size_t>& results) {
  std::optional<TypeId> kind;
  for (const size_t index : results) {
    if (binding.type(index).is_timestamp()) {
      kind = kind.value_or(binding.type(index).id());
      binding.convert(index, Type(*kind, binding.type(index).precision()));
    }
  }
}

Expression bind_case(Binding& binding) {
  binding.expect_all(kAny, 2);
  if (binding.size() % 2 == 0) {
    binding.arguments.push_back(null_literal());
  }
  std::vector<size_t> results;
  for (size_t i = 0; i + 1 < binding.size(); i += 2) {
    binding.expect_at(i, kBoolean);
    results.push_back(i + 1);
  }
  results.push_back(binding.size() - 1);
  align_timestamps(binding, results);
  const Type type = binding.unify(results);
  std::optional<Kernel> lookup = turn_into_lookup(binding.arguments);
  return binding.call(type, lookup ? *std::move(lookup) : case_kernel());
}

Expression bind_case_of(Binding& binding) {
  binding.expect_all(kAny, 3);
  std::vector<Expression> operands = binding.copies(0, (binding.size() - 1) / 2);
  for (size_t i = 0; i < operands.size(); ++i) {
    Expression& candidate = binding.arguments[(2 * i) + 1];
    candidate = binding.resolve("=", std::move(operands[i]), std::move(candidate));
  }
  binding.arguments.erase(binding.arguments.begin());
  return binding.resolve("CASE", std::move(binding.arguments));
}

Expression bind_if(Binding& binding) {
  binding.expect({kBoolean, kAny, kAny});
  return bind_case(binding);
}

// As in Flink, a TIMESTAMP that meets a DATE or a TIME in COALESCE is cast to it.
void narrow_timestamps(Binding& binding) {
  const auto narrow = std::ranges::find_if(binding.arguments, [](const Expression& each) {
    return each.type.id() == TypeId::kDate || each.type.id() == TypeId::kTime;
  });
  for (size_t i = 0; narrow != binding.arguments.end() && i < binding.size(); ++i) {
    if (binding.type(i).id() == TypeId::kTimestamp) {
      binding.convert(i, narrow->type);
    }
  }
}

Expression bind_coalesce(Binding& binding) {
  binding.expect_all(kAny, 1);
  narrow_timestamps(binding);
  const Type type = binding.unify();
  const bool nullable = std::ranges::all_of(binding.arguments, &Type::nullable, &Expression::type);
  return binding.call(type.with_nullable(nullable), [chooser = Chooser()](Call& call) mutable {
    chooser.start(call);
    for (size_t i = 0; i < call.argument_count(); ++i) {
      chooser.take(call, i, chooser.decided(), true);
    }
    return chooser.finish(call);
  });
}

Expression bind_ifnull(Binding& binding) {
  binding.expect({kAny, kAny});
  return bind_coalesce(binding);
}

Expression bind_nullif(Binding& binding) {
  binding.expect({kAny, kAny});
  std::vector<Expression> value = binding.copies(0, 2);
  Expression equal = binding.resolve("=", std::move(value[0]), std::move(binding.arguments[1]));
  return binding.resolve("CASE", {std::move(equal), null_literal(), std::move(value[1])});
}

Expression bind_typeof(Binding& binding) {
  binding.expect({kAny, kBoolean}, 1);
  std::string text = binding.type(0).to_string();
  if (binding.size() == 2) {
    if (!binding.arguments[1].literal) {
      binding.reject();
    }
    if (binding.constant_integer(1) == 1) {
      // A field's name is in backquotes, and a type follows a blank or a bracket.
      text.insert(0, " ");
      absl::StrReplaceAll({{" STRING", " VARCHAR(2147483647)"},
                           {"<STRING", "<VARCHAR(2147483647)"},
                           {" BYTES", " VARBINARY(2147483647)"},
                           {"<BYTES", "<VARBINARY(2147483647)"}},
                          &text);
      text.erase(0, 1);
    }
  }
  return coerce(text_literal(text), Type::string(), binding.context, binding.span);
}

constexpr FunctionDefinition kFunctions[] = {
    {.names = "AND,OR",
     .syntax = "boolean AND boolean, boolean OR boolean",
     .doc = "Three-valued logic, from left to right: once the result is known, the rest is not evaluated.",
     .example = {"FALSE AND 1 / 0 = 1", "FALSE"},
     .bind = bind_connective,
     .notation = Notation::kOperator},
    {.names = "NOT",
     .syntax = "NOT boolean",
     .doc = "The opposite truth value.",
     .example = {"NOT TRUE", "FALSE"},
     .bind = bind_not,
     .notation = Notation::kOperator},
    {.names = "IS NULL,IS NOT NULL",
     .syntax = "a IS [NOT] NULL",
     .doc = "Tests for NULL. Never NULL.",
     .example = {"'' IS NULL", "FALSE"},
     .bind = bind_test,
     .notation = Notation::kPostfix},
    {.names = "IS TRUE,IS NOT TRUE,IS FALSE,IS NOT FALSE,IS UNKNOWN,IS NOT UNKNOWN",
     .syntax = "boolean IS [NOT] TRUE|FALSE|UNKNOWN",
     .doc = "Tests for one truth value. Never NULL.",
     .example = {"CAST(NULL AS BOOLEAN) IS NOT TRUE", "TRUE"},
     .bind = bind_test,
     .notation = Notation::kPostfix},
    {.names = "CASE",
     .syntax = "CASE WHEN boolean THEN a ... [ELSE b] END",
     .doc = "The result of the first true condition; without one, the ELSE value or NULL.",
     .example = {"CASE WHEN 1 > 2 THEN 'a' ELSE 'b' END", "b"},
     .bind = bind_case,
     .notation = Notation::kCase},
    {.names = "CASE OF",
     .syntax = "CASE a WHEN b THEN c ... [ELSE d] END",
     .doc = "The result of the first equal value; without one, the ELSE value or NULL.",
     .example = {"CASE 2 WHEN 1 THEN 'one' WHEN 2 THEN 'two' END", "two"},
     .bind = bind_case_of},
    {.names = "IF",
     .syntax = "IF(boolean, a, b)",
     .doc = "`a` if the condition is true, and `b` if it is false or NULL.",
     .example = {"IF(1 < 2, 'yes', 'no')", "yes"},
     .bind = bind_if},
    {.names = "COALESCE",
     .syntax = "COALESCE(a, ...)",
     .doc = "The first argument that is not NULL. Beside a DATE or a TIME, a TIMESTAMP is cast to that type.",
     .example = {"COALESCE(CAST(NULL AS INT), 2, 3)", "2"},
     .bind = bind_coalesce},
    {.names = "IFNULL",
     .syntax = "IFNULL(a, b)",
     .doc = "`a`, or `b` if `a` is NULL.",
     .example = {"IFNULL(TRY_CAST('x' AS INT), 0)", "0"},
     .bind = bind_ifnull},
    {.names = "NULLIF",
     .syntax = "NULLIF(a, b)",
     .doc = "NULL if the two are equal, and otherwise `a`.",
     .example = {"NULLIF(5, 5)", "NULL"},
     .bind = bind_nullif},
    {.names = "TYPEOF",
     .syntax = "TYPEOF(a [, TRUE])",
     .doc = "The name of the argument's type. With TRUE, STRING and BYTES are spelled with their lengths.",
     .example = {"TYPEOF(1.50)", "DECIMAL(3, 2) NOT NULL"},
     .bind = bind_typeof},
};

}  // namespace

std::span<const FunctionDefinition> conditional_functions() { return kFunctions; }

}  // namespace millrace
