#include "planner/planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "functions/function_registry.h"

namespace millrace {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr Option kFakeOptions[] = {{.key = "endless", .type = OptionType::kBoolean, .fallback = "false"}};

class FakeSource : public Source {
 public:
  explicit FakeSource(bool endless) : endless_(endless) {}
  bool bounded() const override { return !endless_; }
  std::string describe() const override { return "fake"; }
  std::string probe() override { return ""; }
  std::vector<std::unique_ptr<SourceReader>> open(const SourceStart& /*start*/, Positions& /*positions*/) override {
    return {};
  }

 private:
  bool endless_;
};

class FakeSink : public Sink {
 public:
  std::string describe() const override { return "fake"; }
  Guarantee open(const std::stop_token& /*stop*/) override { return {}; }
  SinkChanges takes() const override { return SinkChanges::kDropsDeletes; }
};

ConnectorRegistry fake_connectors() {
  ConnectorRegistry registry;
  registry.add(Connector{
      .name = "fake",
      .options = kFakeOptions,
      .readable_metadata = {{"offset", Type::bigint()}, {"tag", Type::string()}},
      .writable_metadata = {{"tag", Type::string()}},
      .make_source = [](const SourceSpec&, OptionReader& reader, const ConnectorRegistry&) -> std::unique_ptr<Source> {
        const Options options = reader.read(kFakeOptions);
        reader.reject_unknown();
        return std::make_unique<FakeSource>(options.boolean(kFakeOptions[0]));
      },
      .make_sink = [](const SinkSpec&, OptionReader& reader, const ConnectorRegistry&) -> std::unique_ptr<Sink> {
        reader.reject_unknown();
        return std::make_unique<FakeSink>();
      }});
  return registry;
}

constexpr std::string_view kTables = R"(
  CREATE TABLE t (a INT, n AS CAST(s AS INT), s STRING, o INT METADATA FROM 'offset' VIRTUAL, b BIGINT)
    WITH ('connector' = 'fake');
  CREATE TABLE stream WITH ('endless' = 'true') LIKE t;
  CREATE TABLE sink (x BIGINT NOT NULL, y CHAR) WITH ('connector' = 'fake');
)";

ScriptPlan plan(const std::string& script, const RawOptions& settings = {}) {
  SourceFiles files;
  files.add("tables.sql", std::string(kTables));
  files.add("job.sql", script);
  return plan_script(files, settings, fake_connectors(), builtin_functions());
}

std::string explained(const std::string& script) { return explain(plan(script).jobs.at(0), fake_connectors()); }

// Such as "a INT, b STRING".
std::string result_of(const std::string& script) {
  return absl::StrJoin(plan(script).jobs.back().nodes.back().schema, ", ", [](std::string* out, const Field& field) {
    absl::StrAppend(out, field.name, " ", field.type.to_string());
  });
}

std::string error_of(const std::string& script) {
  try {
    plan(script);
  } catch (const Error& error) {
    return absl::StrCat(error.kind() == ErrorKind::kUnsupported ? "unsupported: " : "invalid: ", error.what());
  }
  return "no error";
}

void expect_errors(std::string_view kind, const std::vector<std::pair<std::string, std::string>>& cases) {
  for (const auto& [script, message] : cases) {
    EXPECT_THAT(error_of(script), AllOf(StartsWith(std::string(kind)), HasSubstr(message))) << script.substr(0, 200);
  }
}

// `pattern` for 1 to `count`, with $0 as the number and $1 as the one before it.
std::string repeat(std::string_view pattern, int count) {
  std::string text;
  for (int i = 1; i <= count; ++i) {
    absl::SubstituteAndAppend(&text, absl::StrCat(pattern, "/*$0$1*/"), i, i - 1);
  }
  return text;
}

TEST(Planner, ReadsOnlyWhatIsUsedAlsoThroughViews) {
  EXPECT_EQ(explained("CREATE VIEW v AS SELECT * FROM t WHERE a > 0; SELECT b FROM (SELECT n, b FROM v)"),
            "Result (b)\n  Calc b WHERE a > 0\n    Scan t (a, b): fake\n");
  const auto scan = std::get<ScanNode>(plan("SELECT o, n FROM t").jobs[0].nodes[0].operation);
  EXPECT_THAT(scan.source.wanted, ElementsAre(1));
  EXPECT_THAT(scan.source.metadata, ElementsAre(Field{"offset", Type::bigint()}));
}

TEST(Planner, LeavesOutCalcsThatChangeNothing) {
  EXPECT_EQ(explained("INSERT INTO t SELECT a, s, b FROM t"), "Sink t: fake\n  Scan t (a, s, b): fake\n");
  EXPECT_EQ(explained("SELECT s AS z, a FROM t"), "Result (z, a)\n  Calc s AS z, a\n    Scan t (a, s): fake\n");
}

TEST(Planner, FiltersBeforeComputing) {
  EXPECT_EQ(explained("SELECT n FROM t WHERE a = 1"),
            "Result (n)\n  Calc CAST(s AS INT) AS n WHERE a = 1\n    Scan t (a, s): fake\n");
}

TEST(Planner, ComputesTheClockOnce) {
  EXPECT_EQ(explained("SELECT p, p AS q FROM (SELECT PROCTIME() AS p FROM t)"),
            "Result (p, q)\n  Calc p, p AS q\n    Calc PROCTIME() AS p\n      Scan t (): fake\n");
}

TEST(Planner, SharesAScanWithinAJob) {
  for (const std::string opening : {"BEGIN STATEMENT SET;", "EXECUTE STATEMENT SET BEGIN "}) {
    EXPECT_EQ(explained(opening + "INSERT INTO sink (x) SELECT b FROM t; INSERT INTO t SELECT a, s, b FROM t; END"),
              "Sink sink: fake\n  Calc b AS x, NULL AS y\n    [1] Scan t (a, s, b): fake\nSink t: fake\n  [1] again\n");
  }
}

TEST(Planner, GathersEndlessStatementsInTheLastJob) {
  const ScriptPlan script = plan(
      "INSERT INTO sink (x) SELECT b FROM stream; SELECT 1; SET 'parallelism.default' = '3';"
      "INSERT INTO sink (x) SELECT b FROM stream; SELECT b FROM stream /*+ OPTIONS('endless' = 'TRUE') */");
  ASSERT_EQ(script.jobs.size(), 2);
  EXPECT_TRUE(script.jobs[0].bounded);
  EXPECT_FALSE(script.jobs[1].bounded);
  EXPECT_EQ(script.jobs[1].settings.parallelism, 3);
  std::vector<std::string> keys;
  for (const PlanNode& node : script.jobs[1].nodes) {
    if (const auto* scan = std::get_if<ScanNode>(&node.operation)) {
      keys.push_back(scan->state_key);
    } else if (const auto* sink = std::get_if<SinkNode>(&node.operation)) {
      keys.push_back(sink->state_key);
    }
  }
  EXPECT_THAT(keys, ElementsAre("stream", "sink", "sink#2", "stream#2"));
}

TEST(Planner, DropsNullRowsWhenAsked) {
  EXPECT_THAT(explained("SET 'table.exec.sink.not-null-enforcer' = 'drop'; INSERT INTO sink (x) SELECT b FROM t"),
              HasSubstr("WHERE b IS NOT NULL"));
}

TEST(Planner, WritesListedColumnsPartitionsAndMetadata) {
  const ScriptPlan script = plan(
      "CREATE TABLE p (tag STRING METADATA, a INT, b INT, d STRING) PARTITIONED BY (d) WITH ('connector' = 'fake');"
      "INSERT INTO p PARTITION (d = 'x') (b, tag) SELECT a, s FROM t");
  const auto& sink = std::get<SinkNode>(script.jobs[0].nodes.back().operation).sink;
  EXPECT_THAT(sink.listed, ElementsAre(1, 2));
  EXPECT_THAT(explain(script.jobs[0], fake_connectors()), HasSubstr("Calc NULL AS a, a AS b, 'x' AS d, s AS tag\n"));
}

TEST(Planner, NamesAndTypesColumns) {
  EXPECT_EQ(result_of("SELECT a, t.a, default_database.t.b + 1 FROM t"), "a INT, a0 INT, EXPR$2 BIGINT");
  EXPECT_EQ(result_of("SELECT r.*, r.f FROM (SELECT CAST(NULL AS ROW<f INT>) AS r)"), "f INT, f0 INT");
  EXPECT_EQ(result_of("SELECT a, 1 AS c FROM t UNION ALL VALUES (3000000000, 0.5)"),
            "a BIGINT, c DECIMAL(11, 1) NOT NULL");
  EXPECT_EQ(result_of("VALUES (1), (NULL)"), "EXPR$0 INT");
}

TEST(Planner, FollowsChangesToTheCatalog) {
  EXPECT_EQ(result_of("ALTER TABLE sink ADD (w INT FIRST, z AS w AFTER x); ALTER TABLE sink MODIFY y STRING;"
                      "ALTER TABLE sink RENAME x TO k; ALTER TABLE sink DROP z; TABLE sink"),
            "w INT, k BIGINT NOT NULL, y STRING");
  EXPECT_EQ(result_of("CREATE TABLE u (n AS b, PRIMARY KEY (a) NOT ENFORCED) LIKE t (OVERWRITING GENERATED EXCLUDING "
                      "METADATA); TABLE u"),
            "a INT NOT NULL, n BIGINT, s STRING, b BIGINT");
  EXPECT_EQ(result_of("CREATE VIEW v AS SELECT a FROM t; TABLE v; CREATE TEMPORARY VIEW t (a) AS SELECT TRUE; TABLE v"),
            "a BOOLEAN NOT NULL");
}

TEST(Planner, KeepsTheColumnsThatAViewWasCreatedWith) {
  EXPECT_EQ(result_of("CREATE VIEW v AS TABLE sink; ALTER TABLE sink ADD w INT FIRST; TABLE v"),
            "x BIGINT NOT NULL, y CHAR(1)");
}

TEST(Planner, GathersConstantRowsInOneSource) {
  EXPECT_EQ(explained("SELECT 1 AS a UNION ALL SELECT a FROM t UNION ALL SELECT 2"),
            "Result (a)\n  Union\n    Scan t (a): fake\n    Values: 2 rows\n");
}

TEST(Planner, AppliesSettings) {
  const ScriptPlan script = plan(
      "SET 'parallelism.default' = '4'; SET 'state.checkpoints.dir' = 'file:///data'; SET 'pipeline.name' = 'n';"
      "SET execution.checkpointing.interval = 1min; SET 'taskmanager.memory.process.size' = '2g'; SELECT 1;"
      "RESET 'parallelism.default'; SELECT 1; RESET; SELECT 1",
      {{.key = "parallelism.default", .value = "2"}});
  EXPECT_EQ(script.jobs[0].settings.parallelism, 4);
  EXPECT_EQ(script.jobs[1].settings.parallelism, 2);
  EXPECT_EQ(script.jobs[1].settings.checkpoint_directory, "/data");
  EXPECT_EQ(script.jobs[1].settings.checkpoint_interval_millis, 60'000);
  EXPECT_EQ(script.jobs[2].settings.checkpoint_interval_millis, 0);
  EXPECT_THAT(script.settings_without_effect, ElementsAre("pipeline.name", "taskmanager.memory.process.size"));
}

TEST(Planner, IgnoresWhatNoJobUses) {
  EXPECT_EQ(result_of("CREATE TABLE u (a INT) WITH ('connector' = 'none'); CREATE VIEW v AS SELECT a FROM t GROUP BY a;"
                      "SELECT a FROM t"),
            "a INT");
}

TEST(Planner, SaysWhatIsWrong) {
  expect_errors("invalid",
                {{"SELECT A FROM t", "unknown column 'A'; did you mean 'a'?"},
                 {"SELECT t.a FROM t AS u", "unknown table or column 't'"},
                 {"TABLE straem", "did you mean 'stream'?"},
                 {"SELECT a FROM t WHERE a", "must be BOOLEAN, not INT"},
                 {"INSERT INTO sink SELECT s, s FROM t",
                  "column 'x' of table sink is BIGINT, but the query's column 1 ('s') is STRING"},
                 {"INSERT INTO sink SELECT a FROM t", "nothing is left for 'y'"},
                 {"INSERT INTO sink (y) VALUES ('a')", "'x' is NOT NULL"},
                 {"INSERT INTO t (n) VALUES (1)", "computed or VIRTUAL"},
                 {"ALTER TABLE t MODIFY o INT METADATA FROM 'offset'; INSERT INTO t (a) VALUES (1)",
                  "declare the column VIRTUAL"},
                 {"ALTER TABLE t DROP s", "after ALTER TABLE t: unknown column 's'"},
                 {"ALTER TABLE t ADD m INT METADATA; TABLE t", "no metadata 'm' to read; it has offset, tag"},
                 {"ALTER TABLE t ADD WATERMARK FOR a AS a", "must be TIMESTAMP"},
                 {"CREATE TABLE u (p AS PROCTIME(), WATERMARK FOR p AS p)", "not for a PROCTIME() column"},
                 {"CREATE TABLE u (n AS 1) LIKE t", "OVERWRITING GENERATED"},
                 {"CREATE TEMPORARY VIEW t AS TABLE t; TABLE t", "reads itself"},
                 {"SELECT a FROM t /*+ OPTIONS('endles' = 'true') */", "did you mean 'endless'?"},
                 {"SET 'execution.runtime-mode' = 'batch'; TABLE stream", "table stream never ends"},
                 {"TABLE stream; TABLE stream", "an earlier SELECT never ends"},
                 {"SET 'execution.checkpointing.intervall' = '1s'", "did you mean 'execution.checkpointing.interval'?"},
                 {"SELECT INTERVAL '1 24' DAY TO HOUR", "such as '1 02'"},
                 {"SELECT DATE '2024'", "not written like"},
                 {"SELECT DATE '2024-01-01 10:00:00'", "not written like"},
                 {"SELECT TIMESTAMP '2024-01-01 10:00:00+08'", "not written like"}});
}

TEST(Planner, GathersTheValuesOfAUnionInOneSource) {
  EXPECT_EQ(explained("VALUES (0.5)" + repeat(" UNION ALL VALUES ($0), ($1)", 3000)),
            "Result (EXPR$0)\n  Values: 6001 rows\n");
}

TEST(Planner, TellsTheUnitOfCeilFromThatOfAnInterval) {
  EXPECT_EQ(result_of("SELECT CEIL(DATE '2024-03-05' - INTERVAL '3' DAY TO WEEK) AS d"), "d DATE NOT NULL");
  EXPECT_THAT(error_of("SELECT (DATE '2024-03-05' - INTERVAL '3 04' DAY TO HOURS)"), "no error");
}

TEST(Planner, DropsAConstraintOnlyByItsName) {
  const std::string named = "ALTER TABLE t ADD CONSTRAINT c PRIMARY KEY (a) NOT ENFORCED;";
  const std::string unnamed = "ALTER TABLE t ADD PRIMARY KEY (a, b) NOT ENFORCED;";
  EXPECT_EQ(error_of(named + "ALTER TABLE t DROP CONSTRAINT c"), "no error");
  EXPECT_EQ(error_of(unnamed + "ALTER TABLE t DROP CONSTRAINT PK_a_b"), "no error");
  expect_errors("invalid",
                {{named + "ALTER TABLE t DROP CONSTRAINT d", "no constraint 'd'; its primary key is called 'c'"}});
}

TEST(Planner, RunsASelectThatALimitEndsInItsTurn) {
  EXPECT_EQ(plan("SELECT a FROM stream LIMIT 1; SELECT a FROM stream LIMIT 2").jobs.size(), 2);
  EXPECT_EQ(plan("INSERT INTO sink (x) SELECT a FROM stream; SELECT a FROM stream LIMIT 2").jobs.size(), 1);
  expect_errors("invalid", {{"SELECT a FROM t LIMIT 1.5", "take a whole number"}});
}

TEST(Planner, NamesWhatCannotRunYet) {
  expect_errors("unsupported", {{"SELECT (SELECT SUM(o.a) FROM t) FROM t o", "only columns of the outer query"},
                                {"SELECT EXISTS (WITH w AS (SELECT o.a) TABLE w) FROM t o", "'o.a' at this place"},
                                {"CREATE VIEW v AS SELECT MULTISET[a] AS m FROM t; TABLE v", "MULTISET"},
                                {"CREATE CATALOG h WITH ('type' = 'hive')", "catalog of the type 'hive'"},
                                {"SHOW JOBS", "SHOW JOBS"},
                                {"SET 'table.exec.sink.type-length-enforcer' = 'TRIM_PAD'", "other than 'IGNORE'"}});
}

TEST(Planner, SaysWhereAggregatesAndSubqueriesCanStand) {
  expect_errors(
      "invalid",
      {{"SELECT a FROM t WHERE SUM(a) > 0", "filter groups with HAVING"},
       {"SELECT 1 FROM t GROUP BY COUNT(*)", "the aggregate COUNT can stand only in"},
       {"SELECT MAX(SUM(a)) FROM t", "not within another aggregate"},
       {"SELECT a FROM t WHERE ROW_NUMBER() OVER (ORDER BY a) = 1", "with OVER can stand only in"},
       {"SELECT (SELECT a, a FROM t)", "must select one column, not 2"},
       {"SELECT (1, 2) IN (SELECT a FROM t)", "has 2 values before it, but its subquery has 1 column"},
       {"SELECT EXISTS (SELECT 1 FROM t WHERE a = x.nope) FROM t x", "unknown"},
       {"SELECT 1 FROM t o, (SELECT o.a) x", "unknown table or column 'o'"},
       {"SELECT 1 FROM t o FULL JOIN LATERAL (SELECT o.a) x ON TRUE", "cannot follow RIGHT JOIN or FULL JOIN"}});
}

TEST(Planner, BindsEachLevelOfCorrelationOnlyAFewTimes) {
  const std::string nested = repeat(" WHERE EXISTS (SELECT 1 FROM t t$0 WHERE t$0.a = t$1.a AND EXISTS (SELECT 1", 12);
  EXPECT_EQ(plan("SELECT a FROM t t0" + nested + std::string(24, ')')).jobs.size(), 1);
  const std::string totals = repeat(" AND 0 < (SELECT COUNT(*) FROM t t$0 WHERE t$0.a = t$1.a", 24);
  EXPECT_EQ(plan("SELECT a FROM t t0 WHERE TRUE" + totals + std::string(24, ')')).jobs.size(), 1);
}

TEST(Planner, RefusesWhatExpandsWithoutBound) {
  const std::string first = "CREATE VIEW v0 AS SELECT a FROM t;";
  expect_errors(
      "invalid",
      {{first + repeat("CREATE VIEW v$0 AS TABLE v$1 UNION ALL TABLE v$1;", 60), "more than 100000 times"},
       {first + repeat("CREATE VIEW v$0 AS SELECT ROW(a, a) AS a FROM v$1;", 60), "more than 100000 fields"},
       {first + repeat("CREATE VIEW v$0 AS SELECT * FROM v$1;", 300), "more than 256 levels"},
       {"WITH w0 AS (TABLE t)" + repeat(", w$0 AS (SELECT * FROM w$1 WHERE a > 0)", 1100) + "SELECT 1", "1000 steps"},
       {first + repeat("CREATE VIEW v$0 AS SELECT a + a AS a FROM v$1;", 60), "more than 10000000 terms"},
       {"SELECT" + repeat(" CASE a WHEN 1, 2 THEN ", 60) + "a" + repeat(" END ", 60) + "FROM t", "repeats its results"},
       {repeat("SELECT $0;", 5001), "more than 5000 jobs"},
       {"SELECT a" + repeat("+ a", 13'000) + "FROM t", "more than 12000 operators"}});
}

TEST(Planner, PlansAStackOfViewsInProportionToItsHeight) {
  const auto plan_size = [](int height) {
    const std::string views = repeat("CREATE VIEW v$0 AS SELECT a + 1 AS a FROM v$1 WHERE a <> $0;", height);
    return std::ranges::count(explained(absl::StrCat("CREATE VIEW v0 AS TABLE t;", views, "TABLE v", height)), '+');
  };
  EXPECT_LT(plan_size(240), 5 * plan_size(60));
}

TEST(Planner, FiltersBeforeComputingAlsoByALongExpression) {
  const std::string view = "CREATE VIEW v AS SELECT n, b, a" + repeat(" + $0", 2000) + " AS total FROM t;";
  const ScriptPlan script = plan(view + "SELECT n FROM (SELECT * FROM v WHERE total > 0) WHERE b > 0");
  const std::vector<PlanNode>& nodes = script.jobs[0].nodes;
  ASSERT_EQ(nodes.size(), 4);
  EXPECT_THAT(explain_node(script.jobs[0], 2, fake_connectors()), HasSubstr("CAST(s AS INT) AS n WHERE b > 0"));
}

TEST(Planner, KeepsDoublingExpressionsSmall) {
  const std::string views = repeat("CREATE VIEW v$0 AS SELECT a + a AS a FROM v$1;", 20);
  EXPECT_LT(explained("CREATE VIEW v0 AS SELECT a FROM t;" + views + "TABLE v20").size(), 100'000);
}

}  // namespace
}  // namespace millrace
