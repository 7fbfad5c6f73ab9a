#include "functions/evaluator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "functions/function.h"
#include "functions/testing/expressions.h"

namespace millrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::StartsWith;

Expression number(size_t column) { return input(column, Type::integer()); }

TEST(Evaluator, PassesAPlainColumnOnWithoutACopy) {
  const Batch batch = text_batch({{"a"}});
  RowErrors errors;
  EXPECT_EQ(Evaluator(input(0)).evaluate(batch, "", errors), batch.columns[0]);
}

TEST(Evaluator, SpreadsAConstantOverTheRows) {
  EXPECT_THAT(evaluate(text_literal("x"), text_batch({{"a", "b"}})), ElementsAre("x", "x"));
}

TEST(Evaluator, TakesAnEmptyBatch) {
  const Expression positive = call(">", {number(0), integer_literal(0)});
  const Expression pair = call("ROW", {call("AND", {positive, positive}), call("UPPER", {input(0)})});
  EXPECT_THAT(evaluate(call("IF", {positive, pair, pair}), text_batch({{}})), IsEmpty());
}

TEST(Evaluator, ShowsTheValuesOfARowThatFails) {
  const Batch batch = text_batch({{"1", "2147483647", std::nullopt, "x", "3000000000"}});
  EXPECT_THAT(evaluate(call("+", {number(0), integer_literal(1)}), batch),
              ElementsAre("2", "error: 2147483647 + 1 overflows INT", "NULL", "error: cannot cast 'x' to INT",
                          "error: cannot cast '3000000000' to INT: it is out of range"));
}

TEST(Evaluator, ReportsTheFirstFailureOfEachRowInOrder) {
  const Batch batch = text_batch({{"1", "a", "b"}, {"0", "1", "c"}});
  EXPECT_THAT(
      evaluate(call("/", {number(0), number(1)}), batch),
      ElementsAre("error: 1 / 0 divides by zero", "error: cannot cast 'a' to INT", "error: cannot cast 'b' to INT"));
}

TEST(Evaluator, DoesNotHideAFailureBehindADefault) {
  const Batch batch = text_batch({{"x", std::nullopt}});
  EXPECT_THAT(evaluate(call("COALESCE", {number(0), integer_literal(7)}), batch),
              ElementsAre("error: cannot cast 'x' to INT", "7"));
  EXPECT_THAT(evaluate(make_try_cast(number(0), Type::bigint(), {}, {}), batch),
              ElementsAre("error: cannot cast 'x' to INT", "NULL"));
}

TEST(Evaluator, EvaluatesABranchOnlyForTheRowsThatReachIt) {
  const Batch batch = text_batch({{"x", "5"}, {"1", std::nullopt}});
  const Expression guard = call("IS_DIGIT", {input(0)});
  const Expression large = call(">", {number(0), integer_literal(1)});
  EXPECT_THAT(evaluate(call("CASE", {guard, number(0)}), batch), ElementsAre("NULL", "5"));
  EXPECT_THAT(evaluate(call("IF", {call("NOT", {guard}), integer_literal(0), number(0)}), batch),
              ElementsAre("0", "5"));
  EXPECT_THAT(evaluate(call("AND", {guard, large}), batch), ElementsAre("FALSE", "TRUE"));
  EXPECT_THAT(evaluate(call("OR", {call("NOT", {guard}), large}), batch), ElementsAre("TRUE", "TRUE"));
  EXPECT_THAT(evaluate(call("COALESCE", {number(1), number(0)}), batch), ElementsAre("1", "5"));
}

TEST(Evaluator, GuardsAndReportsTheElementsOfANestedCast) {
  const Batch batch = text_batch({{"x", "5", "y"}, {"false", "true", "true"}});
  const Expression numbers =
      make_cast(call("ARRAY", {text_literal("1"), input(0)}), Type::array(Type::integer()), {}, {});
  EXPECT_THAT(evaluate(call("CASE", {input(1, Type::boolean()), numbers}), batch),
              ElementsAre("NULL", "[1, 5]", "error: cannot cast 'y' to INT"));
}

TEST(Evaluator, FoldsConstantsButNotTheClock) {
  EXPECT_EQ(to_string(call("*", {integer_literal(6), integer_literal(7)}), {}), "42");
  EXPECT_EQ(to_string(call("IS NULL", {call("NOW", {})}), {}), "NOW() IS NULL");
}

TEST(Evaluator, FailsOnAConstantOnlyWhereARowReachesIt) {
  const Expression broken = call("/", {integer_literal(1), integer_literal(0)});
  EXPECT_THAT(evaluate(call("COALESCE", {number(0), broken}), text_batch({{"3", std::nullopt}})),
              ElementsAre("3", "error: 1 / 0 divides by zero"));
  const Expression array = make_cast(call("ARRAY", {text_literal("x")}), Type::array(Type::integer()), {}, {});
  EXPECT_THAT(evaluate(call("CASE", {input(0, Type::boolean()), array}), text_batch({{"false", "true"}})),
              ElementsAre("NULL", "error: cannot cast 'x' to INT"));
}

TEST(Evaluator, LooksUpTheBranchOfALongCase) {
  const auto text = text_literal;
  const Expression divided = call("/", {integer_literal(6), number(1)});
  const Expression mapped = call("CASE OF", {input(0), text("a"), integer_literal(1), text("b"), divided, text("a"),
                                             integer_literal(3), text(""), number(1), integer_literal(-1)});
  const Batch batch = text_batch({{"a", "b", "b", "", "a ", std::nullopt}, {"x", "2", "0", "0", "0", "x"}});
  EXPECT_THAT(evaluate(mapped, batch), ElementsAre("1", "3", "error: 6 / 0 divides by zero", "0", "-1", "-1"));
  EXPECT_THAT(evaluate(call("IF", {call("=", {input(1), text("0")}), integer_literal(9), mapped}), batch),
              ElementsAre("1", "3", "9", "9", "9", "-1"));
  EXPECT_THAT(to_string(mapped, {{"code", Type::string()}, {"n", Type::string()}}),
              StartsWith("CASE code WHEN 'a' THEN 1 WHEN 'b'"));
}

TEST(Evaluator, LooksUpOnlyWhereEveryBranchComparesOneValue) {
  const Expression tiny = input(0, Type(TypeId::kTinyInt));
  const auto ending_with = [&](const Expression& last) {
    const auto is = [&](int32_t key) { return call("=", {integer_literal(key), tiny}); };
    return evaluate(call("CASE", {is(257), text_literal("wrapped"), is(-1), text_literal("minus"), is(0),
                                  text_literal("zero"), last, text_literal("last")}),
                    text_batch({{"1", "-1", std::nullopt, "x"}, {"2", "1", "1", "2"}}));
  };
  const std::string failed = "error: cannot cast 'x' to TINYINT";
  EXPECT_THAT(ending_with(call("=", {tiny, integer_literal(1)})), ElementsAre("last", "minus", "NULL", failed));
  EXPECT_THAT(ending_with(call("=", {number(1), integer_literal(1)})), ElementsAre("NULL", "minus", "last", failed));
  EXPECT_THAT(ending_with(call("=", {tiny, null_literal()})), ElementsAre("NULL", "minus", "NULL", failed));
}

TEST(Evaluator, FailsARowWhoseFormatOnlyJavaHas) {
  EXPECT_THAT(evaluate(call("PRINTF", {input(0), integer_literal(7)}), text_batch({{"%d", "%q", "%tY"}})),
              ElementsAre("7", "NULL", "error: PRINTF('%tY', 7): PRINTF has no %t, %h or %a"));
}

TEST(Evaluator, WrapsOnlyWhenAsked) {
  const Batch batch = text_batch({{"127", "-128", "1"}});
  const Expression tiny = input(0, Type(TypeId::kTinyInt));
  EXPECT_THAT(evaluate(call("+", {tiny, tiny}), batch),
              ElementsAre("error: 127 + 127 overflows TINYINT", "error: -128 + -128 overflows TINYINT", "2"));
  EXPECT_THAT(evaluate(call("+", {tiny, tiny}, {.overflow = Overflow::kFlink}), batch), ElementsAre("-2", "0", "2"));
}

TEST(Evaluator, LooksUpBothZerosButNeverNaN) {
  const Type type(TypeId::kDouble);
  const auto constant = [&](std::string_view text) { return make_cast(text_literal(text), type, {}, {}); };
  EXPECT_THAT(evaluate(call("IN", {input(0, type), constant("0"), constant("NaN")}), text_batch({{"-0", "NaN", "1"}})),
              ElementsAre("TRUE", "FALSE", "FALSE"));
}

}  // namespace
}  // namespace millrace::testing
