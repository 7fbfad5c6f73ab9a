#include "connectors/clickhouse/sink/insert_policy.h"

#include <gmock/gmock.h>

namespace millrace::clickhouse {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Pair;

InsertPolicy on_current_server(const Table& table, const Settings& from_url = {}) {
  const Server server{.version = "24.8.1",
                      .settings = {{"insert_deduplication_token", ""},
                                   {"insert_deduplicate", "1"},
                                   {"async_insert", "1"},
                                   {"max_partitions_per_insert_block", "100"},
                                   {"non_replicated_deduplication_window", "0"},
                                   {"replicated_deduplication_window", "1000"},
                                   {"replicated_deduplication_window_seconds", "3600"}}};
  return choose_policy({.settings = from_url}, server, {.database = "db", .table = "t"}, table);
}

TEST(ClickHousePolicy, AReplicatedTableDeduplicatesByToken) {
  const InsertPolicy policy = on_current_server(
      {.engine = "ReplicatedMergeTree", .definition = "... SETTINGS replicated_deduplication_window_seconds = 60"},
      {{"async_insert", "1"}, {"insert_deduplication_token", "same"}, {"insert_quorum", "2"}});
  EXPECT_TRUE(policy.guarantee.exactly_once);
  EXPECT_EQ(policy.remembers_seconds, 60);
  EXPECT_EQ(policy.settings, (Settings{{"async_insert", "0"},
                                       {"insert_deduplicate", "1"},
                                       {"insert_quorum", "2"},
                                       {"max_partitions_per_insert_block", "100"}}));
}

TEST(ClickHousePolicy, AnInsertSpansHalfTheWindowAtMost) {
  const InsertPolicy policy = on_current_server(
      {.engine = "MergeTree", .definition = "... SETTINGS non_replicated_deduplication_window = '8'"});
  EXPECT_TRUE(policy.guarantee.exactly_once && policy.refuses_whole && policy.remembers_locally);
  EXPECT_THAT(policy.settings, Contains(Pair("max_partitions_per_insert_block", "4")));
}

TEST(ClickHousePolicy, OnlyTheWindowLimitsAKeyThatScattersRows) {
  const InsertPolicy policy = on_current_server({.engine = "ReplicatedMergeTree", .partition_key = "id % 256"});
  EXPECT_THAT(policy.settings, Contains(Pair("max_partitions_per_insert_block", "500")));
}

TEST(ClickHousePolicy, APlainTableGetsTheStatementThatWouldHelp) {
  const InsertPolicy policy = on_current_server({.engine = "MergeTree"});
  EXPECT_FALSE(policy.guarantee.exactly_once);
  EXPECT_THAT(policy.guarantee.detail,
              HasSubstr("ALTER TABLE db.t MODIFY SETTING non_replicated_deduplication_window = 1000"));
  EXPECT_THAT(policy.settings, Contains(Pair("insert_deduplicate", "0")));
}

TEST(ClickHousePolicy, RowsThatGoOnAreNeverSplit) {
  for (const Table& table : {Table{.engine = "Distributed"}, Table{.engine = "MergeTree", .has_views = true}}) {
    const InsertPolicy policy = on_current_server(table);
    EXPECT_FALSE(policy.refuses_whole);
    EXPECT_THAT(policy.settings, Contains(Pair("max_partitions_per_insert_block", "0")));
  }
}

TEST(ClickHousePolicy, AViewOfTheDistributedTableCountsLikeOneOfItsShards) {
  for (const bool has_views : {false, true}) {
    Cluster cluster =
        parse_distributed(
            {.engine = "Distributed", .definition = "Distributed('c', 'db', 't')", .has_views = has_views})
            .value_or(Cluster());
    cluster.weights = {1};
    cluster.tables = {{.engine = "MergeTree"}};
    EXPECT_EQ(choose_policy({}, {}, cluster, {}).refuses_whole, !has_views);
  }
}

TEST(ClickHousePolicy, AServerWithoutTokensMustNotCompareContents) {
  const Server server{.version = "21.3",
                      .settings = {{"insert_deduplicate", "1"}, {"replicated_deduplication_window", "100"}}};
  const InsertPolicy policy = choose_policy({}, server, {.table = "t"}, {.engine = "ReplicatedMergeTree"});
  EXPECT_FALSE(policy.guarantee.exactly_once);
  EXPECT_EQ(policy.settings, (Settings{{"insert_deduplicate", "0"}}));
}

TEST(ClickHousePolicy, OverridesAProfileThatHidesErrors) {
  const Server server{.settings = {{"timeout_overflow_mode", "break"}, {"set_overflow_mode", "throw"}}};
  EXPECT_EQ(choose_policy({}, server, {.table = "t"}, {.engine = "MergeTree"}).settings,
            (Settings{{"timeout_overflow_mode", "throw"}}));
}

TEST(ClickHousePolicy, AViolationRepeatsOnlyIfTheRowsAloneDecideIt) {
  const auto repeats = [](const std::string& expression) {
    return is_repeatable_violation("violated at row 1. Expression: (" + expression + "). Column values: id = 1",
                                   {.columns = {"id", "s"}});
  };
  EXPECT_TRUE(repeats("(id NOT IN (1, 7)) AND (length(s) < 5)"));
  EXPECT_FALSE(repeats("id > now()"));
  EXPECT_FALSE(repeats("id > seen"));
  EXPECT_FALSE(repeats("id IN (db.allowed)"));
  EXPECT_FALSE(repeats("id IN (SELECT id FROM s)"));
  EXPECT_FALSE(is_repeatable_violation("Cannot parse input", {}));
}

}  // namespace
}  // namespace millrace::clickhouse
