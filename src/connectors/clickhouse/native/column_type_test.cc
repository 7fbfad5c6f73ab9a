#include "connectors/clickhouse/native/column_type.h"

#include <gmock/gmock.h>

namespace millrace::clickhouse {
namespace {

TEST(ClickHouseType, KnowsWidths) {
  for (const auto& [text, width] : std::vector<std::pair<std::string, size_t>>{{"UInt256", 32},
                                                                               {"Decimal(9, 2)", 4},
                                                                               {"Decimal(10, 0)", 8},
                                                                               {"Decimal(18, 18)", 8},
                                                                               {"Decimal(19, 1)", 16},
                                                                               {"Decimal(38, 1)", 16},
                                                                               {"Decimal(39, 1)", 32},
                                                                               {"FixedString(7)", 7},
                                                                               {"DateTime('Asia/Shanghai')", 4}}) {
    EXPECT_EQ(parse_column_type(text).width, width) << text;
  }
  EXPECT_EQ(parse_column_type("DateTime64(6, 'UTC')").scale, 6);
}

TEST(ClickHouseType, ReadsEnumNamesWithPunctuation) {
  const ColumnType type = parse_column_type(R"(Nullable(Enum8('a, \'b\') = 3' = -128, '' = 5)))").children.at(0);
  ASSERT_EQ(type.enum_values.size(), 2);
  EXPECT_EQ(type.enum_values[0].name, "a, 'b') = 3");
  EXPECT_EQ(type.enum_values[0].number, -128);
  EXPECT_EQ(type.enum_values[1].name, "");
}

TEST(ClickHouseType, SpellsWhatIsSent) {
  EXPECT_EQ(parse_column_type("Tuple(\n    a Int8,\n    `b c` Decimal(9, 2))").name,
            "Tuple(`a` Int8, `b c` Decimal(9, 2))");
  EXPECT_EQ(parse_column_type("SimpleAggregateFunction(sumMap, Tuple(Array(Int8), Array(Int64)))").name,
            "Tuple(Array(Int8), Array(Int64))");
  EXPECT_EQ(parse_column_type("Nested(a Int8)").name, "Array(Tuple(`a` Int8))");
  EXPECT_EQ(parse_column_type("Ring").name, "Array(Tuple(Float64, Float64))");
}

TEST(ClickHouseType, KeepsLowCardinalityWhereNotEveryServerConverts) {
  EXPECT_EQ(parse_column_type("Tuple(Array(LowCardinality(String)), Map(LowCardinality(String), Int8))").name,
            "Tuple(Array(String), Map(LowCardinality(String), Int8))");
  for (const char* text : {"Map(String, Array(LowCardinality(String)))", "Nullable(Tuple(LowCardinality(String)))"}) {
    EXPECT_EQ(parse_column_type(text).name, text);
  }
}

TEST(ClickHouseType, GivesUnknownForTheRest) {
  for (const char* text : {"", "AggregateFunction(sum, Int8)", "Dynamic", "Array", "Array(Int8", "Map(Int8)",
                           "Decimal(77, 0)", "Decimal(3, 4)", "DateTime64(10)", "Enum8('a)", "FixedString(0)"}) {
    EXPECT_EQ(parse_column_type(text).kind, TypeKind::kUnknown) << text;
  }
}

}  // namespace
}  // namespace millrace::clickhouse
