#include "connectors/postgres/source/value_reader.h"

#include <gmock/gmock.h>

#include "core/format_value.h"

namespace millrace::postgres {
namespace {

std::string read_from_dws(TypeKind stored, std::string_view text, const Type& declared) {
  Column out(declared);
  const ValueReader reader({.kind = stored}, declared, {}, {.product = Product::kDws, .encoding = "UTF8"});
  return reader.read(text, out) ? show_value(out, 0) : "misfit";
}

TEST(PostgresValueReader, TakesAnOldServersFloatsAsANewOneSpellsThem) {
  EXPECT_EQ(read_from_dws(TypeKind::kFloat4, ".100000001", Type(TypeId::kDouble)), "0.1");
  EXPECT_EQ(read_from_dws(TypeKind::kFloat8, "-.100000000000000006", Type::decimal(20, 18)), "-0.100000000000000000");
  EXPECT_EQ(read_from_dws(TypeKind::kFloat4, "-Infinity", Type(TypeId::kDouble)), "-Infinity");
  EXPECT_EQ(read_from_dws(TypeKind::kFloat8, "12", Type(TypeId::kInt)), "12");
  EXPECT_EQ(read_from_dws(TypeKind::kNumeric, "-.25", Type::decimal(3, 2)), "-0.25");
}

TEST(PostgresValueReader, FindsWholeNumbersInAnySpelling) {
  const auto read = [](std::string_view text) {
    return read_from_dws(TypeKind::kNumeric, text, Type(TypeId::kBigInt));
  };
  EXPECT_EQ(read(".00"), "0");
  EXPECT_EQ(read("1.25e+02"), "125");
  EXPECT_EQ(read("-9223372036854775808.0000000000000000000000"), "-9223372036854775808");
  for (const char* text : {"9223372036854775808.0", "1e19", "1.25e+01", "1e-30", ".99999999999999999999",
                           "1.00000000000000000000001", "NaN", "."}) {
    EXPECT_EQ(read(text), "misfit") << text;
  }
}

TEST(PostgresColumnType, KnowsOpenGausssModifiers) {
  const ColumnType characters{.kind = TypeKind::kVarchar, .modifier = 0x4000'0000 + 10 + 4};
  EXPECT_EQ(characters.length(), 10);
  EXPECT_TRUE(characters.always_counts_characters());
  const ColumnType floating{.kind = TypeKind::kNumeric, .modifier = (53 << 16) + 0x8000 + 4};
  EXPECT_EQ(floating.precision(), std::nullopt);
}

}  // namespace
}  // namespace millrace::postgres
