#include "connectors/clickhouse/sink/route.h"

#include <gmock/gmock.h>

#include "connectors/clickhouse/sink/insert_policy.h"

namespace millrace::clickhouse {
namespace {

using testing::ElementsAre;

TEST(ClickHouseRoute, ALabelGivesTheRouteBack) {
  const Route route = Route::make({2, 0, 1}, std::vector<std::string>{"b", "a"});
  const Route read = Route::parse(route.label() + "v17");
  EXPECT_THAT(read.weights, ElementsAre(2, 0, 1));
  EXPECT_EQ(read.key, Route::make({1, 1}, std::vector<std::string>{"a", "b"}).key);
}

TEST(ClickHouseRoute, ShardsGetTheirWeights) {
  const Route route{.weights = {2, 0, 1}};
  EXPECT_THAT((std::vector{route.shard_for(0), route.shard_for(1), route.shard_for(2), route.shard_for(3)}),
              ElementsAre(1, 1, 3, 1));
  EXPECT_FALSE(route.fits(2));
  EXPECT_TRUE((Route{.weights = {1, 0}}.fits(1)));
}

TEST(ClickHouseRoute, ADistributedTableIsReadInAnySpelling) {
  for (const char* definition : {"Distributed(c, db, `t, 1`, rand())",
                                 "Distributed('c', 'db', 't, 1', rand(), 'disks') SETTINGS fsync_after_insert = 1"}) {
    const Cluster cluster = parse_distributed({.engine = "Distributed", .definition = definition}).value_or(Cluster());
    EXPECT_EQ(cluster.name, "c");
    EXPECT_EQ(cluster.shard_table, (TableName{.database = "db", .table = "t, 1"}));
    EXPECT_TRUE(cluster.is_random());
  }
}

TEST(ClickHouseRoute, OnlyKnownFunctionsOfWrittenColumnsRepeat) {
  const Feed feed{.columns = {"id", "a b"}};
  for (const char* key : {"id", "id % 4", "cityHash64(`a b`, 'now()')", "toYYYYMM(id)"}) {
    EXPECT_TRUE(is_repeatable(key, feed)) << key;
  }
  for (const char* key : {"", "intHash32(rand())", "toUInt32(today())", "cityHash64(uuid)", "dictGet('d', 'a', id)"}) {
    EXPECT_FALSE(is_repeatable(key, feed)) << key;
  }
}

}  // namespace
}  // namespace millrace::clickhouse
