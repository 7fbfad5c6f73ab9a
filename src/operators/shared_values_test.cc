#include "operators/shared_values.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "core/format_value.h"
#include "core/testing/property.h"
#include "functions/function.h"
#include "operators/calc.h"

namespace millrace {
namespace {

const Schema kNumbers = {{"a", Type::integer()}, {"b", Type::integer()}};

Expression call(std::string_view name, std::vector<Expression> arguments) {
  static const FunctionRegistry kFunctions = builtin_functions();
  return kFunctions.resolve(name, std::move(arguments), {}, {});
}

Expression number(size_t column) { return column_reference(column, Type::integer()); }

Batch numbers(size_t rows, std::mt19937_64& random) {
  Batch batch(kNumbers);
  for (uint32_t row = 0; row < rows; ++row) {
    for (const ColumnPtr& column : batch.columns) {
      random() % 8 == 0 ? column->append_null() : column->append(static_cast<int32_t>(random() % 6));
    }
    batch.finish_row({.record = row});
  }
  return batch;
}

// A family's operators, with or without sharing.
class Calcs {
 public:
  Calcs(std::vector<FamilyMember> family, bool shares) : family_(std::move(family)) {
    const auto shared = shares ? std::make_shared<SharedValues>(family_) : nullptr;
    for (const FamilyMember& member : family_) {
      calcs_.push_back(shares ? make_sharing_calc(member.calc, kNumbers, kNumbers, shared, calcs_.size())
                              : make_calc(member.calc, kNumbers, kNumbers));
    }
  }

  // The records that fail, or else every member's values.
  std::string run(const Batch& batch) {
    std::ranges::for_each(calcs_, &Operator::roll_back);
    RowErrors errors;
    std::vector<const Batch*> outputs;
    std::string values;
    for (const auto& [calc, parent] : family_) {
      const Batch& input = parent ? *outputs[*parent] : batch;
      outputs.push_back(input.rows() == 0 ? &input : &calcs_[outputs.size()]->process(input, errors));
      for (const ColumnPtr& column : outputs.back()->columns) {
        for (size_t row = 0; row < outputs.back()->rows(); ++row) {
          values += show_value(*column, row) + " ";
        }
        values += "\n";
      }
    }
    std::map<uint32_t, std::string> failures;
    for (const RowError& error : errors) {
      failures.try_emplace(error.origin.record, error.column + error.reason);
    }
    return errors.empty() ? values : ::testing::PrintToString(failures);
  }

 private:
  std::vector<FamilyMember> family_;
  std::vector<std::unique_ptr<Operator>> calcs_;
};

// From few parts, so that they often meet again, under other conditions.
Expression random_value(std::mt19937_64& random, int depth) {
  const auto part = [&] { return random_value(random, depth - 1); };
  switch (depth == 0 ? 0 : random() % 6) {
    case 0:
      return number(random() % 2);
    case 1:
      return call("IF", {call(">", {number(1), integer_literal(0)}), call("/", {number(0), number(1)}), part()});
    case 2:
      return call("IF", {call(">", {part(), integer_literal(2)}), part(), part()});
    case 3:
      return call("COALESCE", {part(), part()});
    case 4:
      return random() % 10 == 0 ? call("/", {number(0), number(1)}) : number(0);
    default:
      return call("+", {part(), integer_literal(1)});
  }
}

TEST(SharedValues, ChangesNoValueAndNoFailure) {
  check_seeded_property([](uint64_t seed) {
    std::mt19937_64 random(seed);
    std::vector<FamilyMember> family(6);
    for (size_t i = 0; i < family.size(); ++i) {
      auto& [calc, parent] = family[i];
      parent = i > 0 && random() % 3 > 0 ? std::optional(random() % i) : std::nullopt;
      if (random() % 4 > 0) {
        calc.filter = call(">", {random_value(random, 2), integer_literal(static_cast<int32_t>(random() % 2))});
      }
      const bool passes_on = random() % 2 == 0;
      calc.projections = {passes_on ? number(0) : random_value(random, 3),
                          passes_on ? number(1) : random_value(random, 3)};
    }
    Calcs apart(family, false);
    Calcs together(family, true);
    for (int round = 0; round < 10; ++round) {
      const Batch batch = numbers(1 + (random() % 12), random);
      RC_ASSERT(together.run(batch) == apart.run(batch));
    }
  });
}

size_t count_evaluations(bool deterministic) {
  size_t count = 0;
  const auto kernel = [&](Call& running) {
    ++count;
    return running.evaluate_argument(0);
  };
  const Expression costly =
      make_call({.name = "COSTLY", .kernel = kernel, .deterministic = deterministic}, Type::integer(), {number(0)});
  const CalcNode view{.filter = call(">", {number(1), integer_literal(1)}), .projections = {number(0), number(1)}};
  const CalcNode insert{.filter = call(">", {costly, integer_literal(1)}),
                        .projections = {costly, call("+", {costly, number(1)})}};
  std::mt19937_64 random(1);
  Calcs calcs({{view, std::nullopt}, {view, std::nullopt}, {insert, 0}, {insert, 1}}, true);
  calcs.run(numbers(50, random));
  return count;
}

TEST(SharedValues, InsertsFromOneViewComputeACallOnce) { EXPECT_EQ(count_evaluations(true), 1U); }

TEST(SharedValues, TheBranchesOfACaseGatherACallOnce) {
  std::set<const Column*> copies;
  const auto pass_on = [](Call& running) { return running.evaluate_argument(0); };
  const auto note_copy = [&](Call& running) {
    const Operand values = running.evaluate_argument(0);
    copies.insert(values.column);
    return values;
  };
  const Expression costly = make_call({.name = "COSTLY", .kernel = pass_on}, Type::integer(), {number(0)});
  std::vector<Expression> branches;
  for (int32_t value = 1; value < 6; ++value) {
    branches.push_back(call("=", {number(1), integer_literal(value)}));
    branches.push_back(make_call({.name = "NOTE", .kernel = note_copy}, Type::integer(), {costly}));
  }
  const CalcNode all{.projections = {costly, number(1)}};
  const CalcNode some{.filter = call(">", {number(1), integer_literal(0)}),
                      .projections = {call("CASE", branches), number(1)}};
  std::mt19937_64 random(1);
  Calcs({{all, std::nullopt}, {some, std::nullopt}}, true).run(numbers(100, random));
  EXPECT_EQ(copies.size(), 1U);
}

// One large value must not be copied for each of them.
TEST(SharedValues, RowsThatACallHasNotReachedGetNoValue) {
  size_t values = 0;
  const auto pass_on = [](Call& running) { return running.evaluate_argument(0); };
  const auto count_values = [&](Call& running) {
    const Operand operand = running.evaluate_argument(0);
    values = std::ranges::count(operand.column->nulls(), 0);
    return operand;
  };
  const Expression costly = make_call({.name = "COSTLY", .kernel = pass_on}, Type::integer(), {number(0)});
  const Expression counted = make_call({.name = "COUNTED", .kernel = count_values}, Type::integer(), {costly});
  const Expression is_one = call("=", {number(0), integer_literal(1)});
  const CalcNode some{.filter = is_one, .projections = {costly, number(1)}};
  const CalcNode all{.projections = {call("CASE", {is_one, counted}), number(1)}};
  std::mt19937_64 random(1);
  const Batch batch = numbers(100, random);
  Calcs({{some, std::nullopt}, {all, std::nullopt}}, true).run(batch);
  EXPECT_EQ(values, static_cast<size_t>(std::ranges::count(batch.column(0).values<int32_t>(), 1)));
}

TEST(SharedValues, ARandomCallIsComputedAtEachUse) { EXPECT_EQ(count_evaluations(false), 6U); }

}  // namespace
}  // namespace millrace
