#include "connectors/clickhouse/source/select_stream.h"

#include <gmock/gmock.h>

#include <random>

#include "connectors/clickhouse/native/block_encoder.h"
#include "core/compare.h"

namespace millrace::clickhouse {
namespace {

using testing::ElementsAre;

constexpr size_t kRows = 60;

Schema sample_schema() {
  return {{.name = "n", .type = Type::bigint()},
          {.name = "s", .type = Type::string()},
          {.name = "a", .type = Type::array(Type::string())}};
}

Batch sample_batch() {
  std::mt19937 random(1);
  const auto add_text = [&](Column& column) {
    random() % 4 == 0 ? column.append_null() : column.append_bytes(std::string(random() % 3 * (random() % 99), 'x'));
  };
  Batch batch(sample_schema());
  for (size_t row = 0; row < kRows; ++row) {
    row % 3 == 0 ? batch.columns[0]->append_null() : batch.columns[0]->append<int64_t>(random() % 60'000);
    add_text(*batch.columns[1]);
    for (size_t element = 0; element < row % 3; ++element) {
      add_text(batch.columns[2]->child(0));
    }
    batch.columns[2]->finish_nested();
    batch.finish_row({});
  }
  return batch;
}

std::string encoded(const Batch& batch) {
  const TableLayout layout{.name = {.table = "t"},
                           .columns = {{.name = "n", .type = "Nullable(UInt16)"},
                                       {.name = "s", .type = "Nullable(String)"},
                                       {.name = "a", .type = "Array(LowCardinality(Nullable(String)))"}},
                           .traits = type_traits("18.16")};
  RequestBody body(false);
  EXPECT_FALSE(BlockEncoder(sample_schema(), {false, false, false}, layout, TimeZone()).encode({&batch, 1}, body));
  return std::string(body.finish());
}

std::vector<Block> decoded(std::string_view reply, size_t piece_bytes, const Schema& schema = sample_schema()) {
  NativeInput in([&](Bytes& bytes) {
    const std::string_view piece = reply.substr(0, piece_bytes);
    reply.remove_prefix(piece.size());
    append(bytes, piece);
    return !piece.empty();
  });
  BlockDecoder decoder(schema, TimeZone());
  std::vector<Block> blocks;
  for (Block block(schema); decoder.read(in, block);) {
    blocks.push_back(block);
  }
  return blocks;
}

TEST(ClickHouseBlocks, ComeBackHoweverTheReplyIsDivided) {
  const Batch batch = sample_batch();
  std::string reply;
  for (int copy = 0; copy < 20; ++copy) {
    reply += encoded(batch);
  }
  for (const size_t piece_bytes : {1, 7, 130, 5000, 1'000'000}) {
    const std::vector<Block> blocks = decoded(reply, piece_bytes);
    ASSERT_EQ(blocks.size(), 20);
    for (const Block& block : blocks) {
      ASSERT_EQ(block.rows, kRows);
      for (size_t cell = 0; cell < 3 * kRows; ++cell) {
        ASSERT_EQ(compare_values(block.columns[cell % 3], cell / 3, batch.column(cell % 3), cell / 3), 0);
      }
    }
  }
}

TEST(ClickHouseBlocks, ACutBlockIsNeverTaken) {
  const std::string reply = encoded(sample_batch());
  for (size_t size = 1; size < reply.size(); size += 3) {
    EXPECT_THROW(decoded(reply.substr(0, size), 4096), BrokenReply) << size;
    EXPECT_THROW(decoded(reply.substr(0, size) + "Code: 241. DB::Exception: no memory", 4096), BrokenReply) << size;
  }
}

TEST(ClickHouseBlocks, DamageGivesAnErrorOrWholeColumns) {
  const std::string reply = encoded(sample_batch());
  std::mt19937 random(2);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = reply;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      for (const Block& block : decoded(damaged, 4096)) {
        ASSERT_EQ(block.columns[2].size(), block.rows);
        ASSERT_EQ(block.columns[2].offsets().back(), block.columns[2].child(0).size());
      }
    } catch (const BrokenReply&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

TEST(ClickHouseBlocks, WhatLiesUnderANullIsDropped) {
  using std::string_view_literals::operator""sv;
  const auto reply = "\1\2\1s\x10Nullable(String)\1\0\1\xFF\1b"sv;
  const Block block = decoded(reply, 100, {{.name = "s", .type = Type::string()}}).at(0);
  EXPECT_TRUE(block.bad_values.empty());
  EXPECT_TRUE(block.columns[0].is_null(0) && !block.columns[0].is_null(1));
  EXPECT_EQ(view(block.columns[0].data()), "b");
}

TEST(ClickHouseBlocks, ALateErrorIsFoundAfterRowsThatLookLikeOne) {
  const std::string rows = "Code: 60. DB::Exception: stored\1";
  for (const char* error :
       {"Code: 241, e.displayText() = DB::Exception: no memory, e.what() = DB::Exception\n",
        "\r\n__exception__\r\ntag\r\nCode: 241. DB::Exception: no memory\n36 tag\r\n__exception__"}) {
    EXPECT_EQ(classify(find_late_error(rows + error).value_or(Reply())), Cause::kOutage);
  }
  EXPECT_FALSE(find_late_error("Code: of conduct"));
}

TEST(ClickHouseKeys, AreSplitIntoExpressions) {
  EXPECT_THAT(key_expressions("a, f(b, ','), `c,d` DESC"), ElementsAre("a", "f(b, ',')", "`c,d`"));
  EXPECT_THAT(key_expressions("(a, b)"), ElementsAre("a", "b"));
  EXPECT_THAT(key_expressions("(a + 1) * (b + 1)"), ElementsAre("(a + 1) * (b + 1)"));
  EXPECT_THAT(key_expressions("tuple()"), ElementsAre());
  EXPECT_THAT(key_expressions(""), ElementsAre());
}

}  // namespace
}  // namespace millrace::clickhouse
