#include "formats/json/json_format.h"

#include <gmock/gmock.h>

#include "formats/testing/decode.h"

namespace millrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

RawOptions iso() { return {{"timestamp-format.standard", "ISO-8601"}}; }
RawOptions ignore_errors() { return {{"ignore-parse-errors", "true"}}; }

// The value of column v, or the error.
std::string read(const Type& type, const std::string& value, const RawOptions& options = {}) {
  return TestDecoder(json_format(), {{"v", type}}, options).decode({"{\"v\":" + value + "}"}).at(0);
}

std::string read_record(const std::string& record) {
  return TestDecoder(json_format(), {{"v", Type::integer()}}).decode({record}).at(0);
}

TEST(JsonFormat, ReadsIntegersExactly) {
  EXPECT_EQ(read(Type::bigint(), "-9223372036854775808"), "-9223372036854775808");
  EXPECT_EQ(read(Type::bigint(), R"(" +000000000000000000000007 ")"), "7");
  EXPECT_EQ(read(Type::bigint(), "9.007199254740993e15"), "9007199254740993");
  EXPECT_EQ(read(Type::integer(), R"("\u0031")"), "1");
  EXPECT_EQ(read(Type::bigint(), "18446744073709551617"), "v: '18446744073709551617' does not fit BIGINT");
  EXPECT_EQ(read(Type(TypeId::kTinyInt), "-129"), "v: '-129' does not fit TINYINT");
  EXPECT_EQ(read(Type::integer(), "1e999999999999999999999"), "v: '1e999999999999999999999' does not fit INT");
  EXPECT_EQ(read(Type::integer(), "1.9"), "v: '1.9' cannot be read as INT: expected a whole number");
  EXPECT_THAT(read(Type::integer(), "1.00000000000000000000001"), HasSubstr("expected a whole number"));
}

// The first record's keys come as a surprise, so the next ones are read by type.
TEST(JsonFormat, ReadsKeysInAnyOrderAlike) {
  const Schema columns{{"n", Type::integer()}, {"s", Type::string()}, {"a", Type::array(Type::integer())}};
  const std::vector<std::string> good{R"({"s":"x","a":[1],"n":1,"s":"y"})", R"({"a":[2],"z":"}","a":null,"n":"2"})"};
  for (const char* last : {R"({"n":3})", R"({"n":3x})", R"({"s":"z","n":"x"})", R"({"z":tru,"n":3})", R"({"n":)"}) {
    std::vector<std::string> records = good;
    records.emplace_back(last);
    TestDecoder surprised(json_format(), columns);
    surprised.decode({R"({"n":0})"});
    EXPECT_EQ(surprised.decode(records), TestDecoder(json_format(), columns).decode(records)) << last;
  }
  EXPECT_THAT(TestDecoder(json_format(), columns).decode(good), ElementsAre("1|y|[1]", "2|NULL|NULL"));
}

TEST(JsonFormat, RoundsNumbersOnce) {
  EXPECT_EQ(read(Type::decimal(38, 18), "12345678901234567890.1234567890123456785"),
            "12345678901234567890.123456789012345679");
  EXPECT_EQ(read(Type::decimal(5, 2), "-1.005"), "-1.01");
  EXPECT_EQ(read(Type::decimal(5, 2), "999.995"), "v: '999.995' does not fit DECIMAL(5, 2)");
  EXPECT_EQ(read(Type(TypeId::kFloat), "1.000000059604644776"), "1.0000001");
  EXPECT_EQ(read(Type(TypeId::kFloat), "1e50"), "v: '1e50' does not fit FLOAT");
  EXPECT_EQ(read(Type(TypeId::kDouble), "-0"), "-0.0");
}

TEST(JsonFormat, ReadsOnlyClearBooleans) {
  EXPECT_EQ(read(Type::boolean(), "1"), "TRUE");
  EXPECT_EQ(read(Type::boolean(), R"(" False")"), "FALSE");
  EXPECT_EQ(read(Type::boolean(), R"("yes")"), "v: 'yes' cannot be read as BOOLEAN: expected true or false");
}

TEST(JsonFormat, ReadsTimesAtTheColumnsPrecision) {
  EXPECT_EQ(read(Type::timestamp(1), R"("1969-12-31 23:59:59.99")"), "1969-12-31 23:59:59.9");
  EXPECT_EQ(read(Type::timestamp(0), R"("2024-02-29T08:09")", iso()), "2024-02-29 08:09:00");
  EXPECT_EQ(read(Type::timestamp_ltz(0), R"("2024-03-15T08:09:10+08:00")", iso()), "2024-03-15 00:09:10");
  EXPECT_EQ(read(Type(TypeId::kTime, 2), R"("08\u003a09:10.125")"), "08:09:10.12");
  EXPECT_THAT(read(Type::timestamp(0), R"("2023-02-29 00:00:00")"), HasSubstr("no such date or time"));
  EXPECT_THAT(read(Type::timestamp_ltz(0), R"("0000-01-01 00:00:00+01:00")"), HasSubstr("no such date or time"));
  EXPECT_THAT(read(Type(TypeId::kDate), R"("2024-03-15 ")"), HasSubstr("expected text such as"));
}

TEST(JsonFormat, SaysWhatWouldReadATimestamp) {
  const Type type = Type::timestamp(3);
  EXPECT_THAT(read(type, R"("2024-03-15T08:09:10")"), HasSubstr("'json.timestamp-format.standard' = 'ISO-8601'"));
  EXPECT_THAT(read(type, R"("2024-03-15 08:09:10")", iso()), HasSubstr("'json.timestamp-format.standard' = 'SQL'"));
  EXPECT_THAT(read(type, R"("2024-03-15T08:09:10Z")", iso()), HasSubstr("declare the column as TIMESTAMP_LTZ"));
  EXPECT_THAT(read(Type::timestamp_ltz(3), R"("2024-03-15 08:09:10")"), HasSubstr("without a zone"));
  EXPECT_THAT(read(type, "1710490150000"), HasSubstr("TO_TIMESTAMP_LTZ"));
}

TEST(JsonFormat, ReadsText) {
  EXPECT_EQ(read(Type::string(), R"("\ud83d\ude00\u00e9\u4e2d\/\\")"), "😀é中/\\");
  EXPECT_EQ(read(Type::string(), std::string("\"a\t\0b\"", 6)), std::string("a\t\0b", 4));
  EXPECT_EQ(read(Type::string(), "{ \"a b\" : [1.50, \"\\u0041\t\"] }"), R"({"a b":[1.50,"A\t"]})");
  EXPECT_EQ(read(Type::string(), R"(["\u001f"])"), R"(["\u001F"])");
  EXPECT_EQ(read(Type::bytes(), R"("AAH/\ngA==")"), "x'0001ff80'");
  EXPECT_EQ(read(Type::bytes(), R"("AAH\/gA==")"), "x'0001ff80'");
  EXPECT_THAT(read(Type::bytes(), R"("*")"), HasSubstr("expected base64"));
  EXPECT_THAT(read(Type::string(), R"("a\ud83db")"), HasSubstr("half of a surrogate pair"));
  EXPECT_THAT(read(Type::string(), "\"caf\xe9\""), HasSubstr("v: 'caf\\xe9' is not valid UTF-8"));
  EXPECT_THAT(read(Type::map(Type::string(), Type::integer()), "{\"\xe9\":1}"), HasSubstr("a key that is not valid"));
}

TEST(JsonFormat, NamesThePathInsideNestedValues) {
  const Type type = Type::row({{"kids", Type::array(Type::map(Type::string(), Type::integer()))}});
  EXPECT_EQ(read(type, R"({"kids":[{},{"a":1,"b":true}]})"),
            "v.kids[2]['b']: 'true' cannot be read as INT: expected a whole number");
  EXPECT_THAT(read(type, R"({"kids":5})"), HasSubstr("expected an array"));
}

TEST(JsonFormat, RefusesNullInsideNotNull) {
  EXPECT_EQ(read(Type::array(Type::integer().not_null()), "[1,null]"),
            "v[2]: the value is null or missing, but its type is INT NOT NULL");
  EXPECT_THAT(read(Type::row({{"a", Type::integer().not_null()}}), "{}"), HasSubstr("v.a: the value is null"));
  EXPECT_THAT(read(Type::multiset(Type::string()), R"({"a":null})"), HasSubstr("v['a']: the value is null"));
  EXPECT_EQ(read(Type::array(Type::integer().not_null()), R"([1,"x",3])", ignore_errors()), "NULL");
}

TEST(JsonFormat, TakesTheLastOfRepeatedKeys) {
  EXPECT_EQ(read(Type::multiset(Type::string()), R"({"a":1,"b":2,"\u0061":3})"), "{b=2, a=3}");
  EXPECT_EQ(read(Type::array(Type::string()), R"(["x","y"],"v":["z"])"), "[z]");
  EXPECT_EQ(read(Type::integer(), R"(1,"v":null)"), "NULL");
}

TEST(JsonFormat, SaysWhereJsonIsBroken) {
  EXPECT_EQ(read_record(R"({"v":1 "w":2})"), R"(: invalid JSON at byte 8: expected ',' or '}', found '"w":2}')");
  EXPECT_EQ(read_record(R"({"v":)"), ": invalid JSON: it ends after byte 5, without a value");
  EXPECT_EQ(read_record(R"({"w":"a)"), ": invalid JSON: it ends after byte 7, without the closing quote of a string");
  EXPECT_THAT(read_record(R"({"v":01})"), HasSubstr("at byte 6: expected a number"));
  EXPECT_THAT(read_record(R"({"v":1} {"v":2})"), HasSubstr("at byte 9: expected the end of the record"));
  EXPECT_THAT(read_record("{\"w\":\"é\xff\"}"), HasSubstr("at byte 9: expected UTF-8"));
  EXPECT_THAT(read_record(R"({"v":NaN})"), HasSubstr("JSON has no NaN"));
  EXPECT_THAT(read_record(R"({"v":1, })"), HasSubstr("remove the comma"));
  EXPECT_THAT(read_record("x一二三四五六七八九"), HasSubstr("found 'x一二三四五六七'"));
  EXPECT_THAT(read_record("[42]"), HasSubstr("expected a JSON object, or an array of objects, but found '42'"));
}

TEST(JsonFormat, StatesItsLimits) {
  const auto nested = [](size_t depth) { return "{\"w\":" + std::string(depth, '[') + std::string(depth, ']') + "}"; };
  EXPECT_EQ(read_record(nested(999)), "NULL");
  EXPECT_THAT(read_record(nested(1000)), HasSubstr("limit of 1000 levels"));
  EXPECT_THAT(read_record(nested(1'000'000)), HasSubstr("limit of 1000 levels"));
  EXPECT_THAT(read_record(std::string(kMaxRecordBytes + 1, ' ')), HasSubstr("limit of 64 MiB"));
}

TEST(JsonFormat, ABadRecordLeavesNoTraceAmongItsNeighbours) {
  TestDecoder json(json_format(), {{"s", Type::string()}, {"a", Type::array(Type::string())}});
  EXPECT_THAT(json.decode({R"({"s":"1"})", R"([{"s":"lost","a":["lost"]},{"a":["lost",)", "", " \r\n",
                           "\xEF\xBB\xBF[{\"a\":[\"2\"]},{}]"}),
              ElementsAre("1|NULL", "NULL|[2]", "NULL|NULL", HasSubstr("invalid JSON")));
  EXPECT_EQ(json.report.errors[0].origin.offset, 1);
  EXPECT_EQ(json.batch.origins[2].offset, 4);
}

TEST(JsonFormat, CountsWhatItIgnores) {
  TestDecoder json(json_format(), {{"n", Type::integer()}, {"s", Type::string()}}, ignore_errors());
  EXPECT_THAT(json.decode({R"({"n":{"s":"inner"},"s":"outer"})", R"({"n":"x",)", "7"}), ElementsAre("NULL|outer"));
  EXPECT_EQ(json.report.nulled_values, 1U);
  EXPECT_EQ(json.report.skipped_records, 2U);
}

TEST(JsonFormat, FailsOnAMissingFieldWhetherOrNotItIsSelected) {
  TestDecoder json(json_format(), {{"r", Type::row({{"x", Type::integer()}})}, {"b", Type::integer()}},
                   {{"fail-on-missing-field", "true"}}, {0});
  EXPECT_THAT(json.decode({R"({"r":{"x":null},"b":"bad"})", R"({"r":null})", R"({"r":{},"b":1})"}),
              ElementsAre("(NULL)", HasSubstr("b: the key is missing"), HasSubstr("r.x: the key is missing")));
}

TEST(JsonFormat, KeepsReadingAfterMoreUnknownKeysThanItRemembers) {
  const std::string long_name(200, 'k');
  std::vector<std::string> records;
  std::vector<std::string> expected;
  for (int i = 0; i < 3000; ++i) {
    expected.push_back(std::to_string(i));
    records.push_back("{\"" + expected.back() + "\":0,\"" + long_name + "\":" + expected.back() + "}");
  }
  EXPECT_EQ(TestDecoder(json_format(), {{long_name, Type::integer()}}).decode(records), expected);
}

TEST(JsonFormat, RefusesMapsWithOtherKeysThanText) {
  EXPECT_THROW(read(Type::array(Type::map(Type::integer(), Type::integer())), "[]"), Error);
}

}  // namespace
}  // namespace millrace
