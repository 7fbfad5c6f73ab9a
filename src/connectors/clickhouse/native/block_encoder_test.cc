#include "connectors/clickhouse/native/block_encoder.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include <cmath>

#include "connectors/clickhouse/http/city_hash.h"
#include "core/calendar.h"
#include "core/decimal.h"

namespace millrace::clickhouse {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string hex(std::string_view bytes) { return absl::BytesToHexString(bytes); }

BlockEncoder encoder_for(const Type& from, const std::string& to) {
  const TableLayout layout{
      .name = {.table = "t"}, .columns = {{.name = "s", .type = to}}, .traits = type_traits("24.8")};
  return {{{.name = "s", .type = from}}, {false}, layout, *TimeZone::find("Asia/Shanghai")};
}

Batch batch_of(const Column& column) {
  Batch batch;
  batch.columns.push_back(std::make_shared<Column>(column));
  batch.split_labels = std::make_shared<SplitLabels>(SplitLabels{"line"});
  for (size_t row = 0; row < column.size(); ++row) {
    batch.finish_row({.offset = static_cast<int64_t>(row)});
  }
  return batch;
}

// The column's data in hexadecimal, or the first row error. The checker and the encoder must agree on which.
std::string written(const Column& column, const std::string& to, size_t copies = 1) {
  BlockEncoder encoder = encoder_for(column.type(), to);
  const std::vector<Batch> batches(copies, batch_of(column));
  RowErrors errors;
  encoder.check(batches[0], errors);
  RequestBody body(false);
  const std::optional<std::string> misfit = encoder.encode(batches, body);
  EXPECT_EQ(misfit.has_value(), !errors.empty());
  if (misfit) {
    return *misfit;
  }
  const std::string_view after_name = body.finish().substr(4);
  return hex(after_name.substr(1 + after_name[0]));
}

template <typename T>
std::string written(const Type& from, T value, const std::string& to) {
  Column column(from);
  if constexpr (std::is_convertible_v<T, std::string_view>) {
    column.append_bytes(value);
  } else {
    column.append(value);
  }
  const std::string result = written(column, to);
  constexpr std::string_view kPlace = "line 0: column s: ";
  return result.starts_with(kPlace) ? result.substr(kPlace.size()) : result;
}

std::string from_text(std::string_view text, const std::string& to) { return written(Type::string(), text, to); }

auto misfits() { return HasSubstr("does not fit ClickHouse"); }

TEST(ClickHouseBlock, MatchesAKnownBlock) {
  Column column(Type::string());
  column.append_bytes("ab");
  column.append_null();
  RequestBody body(false);
  BlockEncoder encoder = encoder_for(Type::string(), "Nullable(String)");
  EXPECT_EQ(encoder.encode(std::vector{batch_of(column)}, body), std::nullopt);
  EXPECT_EQ(hex(body.finish()), "0102017310" + hex("Nullable(String)") + "000102616200");
  EXPECT_EQ(encoder.statement(), "INSERT INTO `t` (`s`) FORMAT Native");
  EXPECT_EQ(written(column, "String"), "line 1: column s: NULL does not fit ClickHouse String, which is not Nullable");
}

TEST(ClickHouseBlock, MatchesAKnownFrameChecksum) {
  std::string frame;
  ASSERT_TRUE(
      absl::HexStringToBytes("8226000000af0000007f48656c6c6f210a070082009300009a00b06c6f210a48656c6c6f210a", &frame));
  const Hash128 hash = city_hash_128(frame);
  EXPECT_EQ(hex({reinterpret_cast<const char*>(&hash), sizeof(hash)}), "c5bcbc07c11ec471fd74af8d5b0f00c5");
}

TEST(ClickHouseBlock, ChecksIntegersAtBothEnds) {
  EXPECT_EQ(written(Type::integer(), -7, "UInt32"), "-7 does not fit ClickHouse UInt32");
  EXPECT_EQ(written(Type::integer(), -128, "Int8"), "80");
  EXPECT_THAT(written(Type::integer(), -129, "Int8"), misfits());
  EXPECT_EQ(written(Type::integer(), 255, "UInt8"), "ff");
  EXPECT_THAT(written(Type::integer(), 256, "UInt8"), misfits());
  EXPECT_THAT(written(Type::integer(), 2, "Bool"), misfits());
  EXPECT_EQ(written(Type::integer(), -2, "Int256"), "fe" + std::string(62, 'f'));
  EXPECT_EQ(written(Type::decimal(20, 0), Int128{UINT64_MAX}, "UInt64"), std::string(16, 'f'));
  EXPECT_THAT(written(Type::decimal(20, 0), Int128{UINT64_MAX} + 1, "UInt64"), misfits());
  EXPECT_EQ(written(Type::decimal(5, 2), Int128{300}, "Int8"), "03");
  EXPECT_THAT(written(Type::decimal(5, 2), Int128{301}, "Int8"), HasSubstr("not a whole number"));
  EXPECT_EQ(written(Type(TypeId::kDouble), -3.0, "Int16"), "fdff");
  for (const double value : {0.5, 1e300, double{NAN}, double{INFINITY}}) {
    EXPECT_THAT(written(Type(TypeId::kDouble), value, "Int256"), misfits());
  }
}

TEST(ClickHouseBlock, ParsesIntegersOfEveryWidth) {
  EXPECT_EQ(from_text(" -128 ", "Int8"), "80");
  EXPECT_EQ(from_text("-0", "UInt8"), "00");
  EXPECT_EQ(from_text("1.20e2", "UInt8"), "78");
  const std::string start = "11579208923731619542357098500868790785326998466564056403945758400791312963993";
  EXPECT_EQ(from_text(start + "5", "UInt256"), std::string(64, 'f'));
  EXPECT_THAT(from_text(start + "6", "UInt256"), misfits());
  EXPECT_THAT(from_text(start + "5", "Int256"), misfits());
  EXPECT_THAT(from_text("-" + start + "5", "Int256"), misfits());
  for (const char* text : {"128", "-129", "-256", "", "-", "1.5", "1e", "0x1", "1 2", "1e999999999"}) {
    EXPECT_THAT(from_text(text, "Int8"), misfits()) << text;
  }
}

TEST(ClickHouseBlock, RescalesDecimals) {
  EXPECT_EQ(written(Type::decimal(9, 2), Int128{1}, "Decimal(18, 4)"), "6400000000000000");
  EXPECT_EQ(written(Type::decimal(9, 3), Int128{-15}, "Decimal(9, 2)"), "feffffff");
  EXPECT_THAT(written(Type::decimal(9, 3), Int128{9995}, "Decimal(3, 2)"), misfits());
  EXPECT_THAT(written(Type::integer(), 10, "Decimal(3, 2)"), misfits());
  EXPECT_EQ(written(Type(TypeId::kDouble), 1.005, "Decimal(9, 2)"), "65000000");
  EXPECT_THAT(from_text("9.995", "Decimal(3, 2)"), misfits());
  EXPECT_EQ(written(Type::integer(), 1, "Decimal(76, 40)"),
            "000000000061f5b9abbfa45cc3f129631d" + std::string(30, '0'));
  EXPECT_THAT(written(Type::integer(), 10, "Decimal(76, 75)"), misfits());
}

TEST(ClickHouseBlock, RefusesAFloatThatWouldBecomeInfinite) {
  EXPECT_EQ(written(Type(TypeId::kDouble), 1.0, "Float32"), "0000803f");
  EXPECT_EQ(written(Type(TypeId::kDouble), double{INFINITY}, "Float32"), "0000807f");
  EXPECT_THAT(written(Type(TypeId::kDouble), 1e39, "Float32"), misfits());
}

TEST(ClickHouseBlock, ChecksDatesAndTimes) {
  EXPECT_EQ(from_text("2149-06-06", "Date"), "ffff");
  EXPECT_EQ(written(Type(TypeId::kDate), 65536, "Date"),
            "2149-06-07 does not fit ClickHouse Date: it holds 1970 to 2149 at most, and Date32 holds more");
  EXPECT_THAT(from_text("1969-12-31", "Date"), misfits());
  EXPECT_EQ(from_text("1969-12-31", "Date32"), "ffffffff");
  EXPECT_THAT(from_text("2300-01-01", "Date32"), misfits());
  EXPECT_EQ(written(Type::timestamp(3), Timestamp{8 * 3600 + 1, 999'000'000}, "DateTime"), "01000000");
  EXPECT_THAT(written(Type::timestamp(3), Timestamp{}, "DateTime"), misfits());
  EXPECT_EQ(written(Type::timestamp_ltz(9), Timestamp{-1, 999'999'999}, "DateTime64(3)"), std::string(16, 'f'));
  EXPECT_EQ(from_text("2106-02-07T06:28:15Z", "DateTime"), "ffffffff");
  EXPECT_THAT(from_text("2106-02-07T06:28:16Z", "DateTime"), misfits());
  EXPECT_THAT(from_text("2263-01-01", "DateTime64(9)"), misfits());
}

TEST(ClickHouseBlock, ParsesText) {
  EXPECT_EQ(from_text("00112233-4455-6677-8899-AABBccddeeff", "UUID"), "7766554433221100ffeeddccbbaa9988");
  EXPECT_THAT(from_text("0011223g-4455-6677-8899-aabbccddeeff", "UUID"), misfits());
  EXPECT_EQ(from_text("1.2.3.4", "IPv4"), "04030201");
  EXPECT_THAT(from_text("1.2.3.256", "IPv4"), misfits());
  EXPECT_EQ(from_text("1.2.3.4", "IPv6"), "00000000000000000000ffff01020304");
  EXPECT_EQ(from_text("b", "Enum16('a' = 1, 'b' = -2)"), "feff");
  EXPECT_EQ(from_text("c", "Enum8('a' = 1)"), "'c' does not fit ClickHouse Enum8('a' = 1)");
  EXPECT_EQ(from_text("ab", "FixedString(3)"), "616200");
  EXPECT_THAT(from_text("abé", "FixedString(3)"), HasSubstr("too many bytes"));
  EXPECT_EQ(from_text(std::string(128, '\x11'), "String"), "8001" + std::string(256, '1'));
  EXPECT_EQ(from_text("{}", "JSON"), "0100000000000000027b7d");
  EXPECT_THAT(from_text("[1]", "JSON"), HasSubstr("not a valid JSON object"));
}

TEST(ClickHouseBlock, CountsElementsAcrossBatchesAndBlamesTheirRow) {
  Column lists(Type::array(Type::integer()));
  lists.child(0).append(5);
  lists.finish_nested();
  lists.append_null();
  lists.child(0).append_null();
  lists.finish_nested();
  std::string offsets;
  for (const int end : {1, 1, 2, 3, 3, 4}) {
    absl::StrAppend(&offsets, "0", end, "00000000000000");
  }
  EXPECT_EQ(written(lists, "Array(Nullable(Int8))", 2), offsets + "00010001" + "05000500");
  EXPECT_THAT(written(lists, "Array(Int8)"), HasSubstr("line 2: column s: NULL does not fit"));
}

TEST(ClickHouseBlock, RefusesImpossiblePairsAtOnce) {
  EXPECT_THAT([] { encoder_for(Type::array(Type::integer()), "Int8"); },
              ThrowsMessage<Error>(HasSubstr("column 's' is ARRAY<INT> in the job but Int8 in ClickHouse table t")));
  EXPECT_THAT([] { encoder_for(Type::timestamp(3), "Date"); }, ThrowsMessage<Error>(HasSubstr("CAST")));
  EXPECT_THAT([] { encoder_for(Type::integer(), "Dynamic"); }, ThrowsMessage<Error>(HasSubstr("cannot write")));
}

}  // namespace
}  // namespace millrace::clickhouse
