"""SHOW, DESCRIBE, EXPLAIN and CREATE TABLE ... AS beyond the conformance cases, and the table of `check`."""

import pytest

from lab import ddl

TABLE = ddl.table("t", "id INT", {"connector": "datagen", "number-of-rows": 1})


@pytest.mark.parametrize(
    ("statement", "columns"),
    [
        ("SHOW CATALOGS", ["catalog name"]),
        ("SHOW CURRENT DATABASE", ["current database name"]),
        ("SHOW TABLES", ["table name"]),
        ("SHOW VIEWS", ["view name"]),
        ("DESC t", ["name", "type", "null", "key", "extras", "watermark"]),
        ("SHOW CREATE TABLE t", ["result"]),
        ("DESCRIBE FUNCTION EXTENDED upper", ["info name", "info value"]),
    ],
)
def test_columns_have_flinks_names(millrace, statement, columns):
    assert [name for name, _ in millrace.run(TABLE + statement).columns] == columns


def test_functions_are_listed_by_pattern(millrace):
    assert millrace.run(r"SHOW FUNCTIONS ILIKE 'from\_un%t_me'").rows == [["FROM_UNIXTIME"]]


def test_show_create_masks_secrets(millrace):
    login = {"url": "jdbc:postgresql://ann:canary@db/shop?password=canary", "username": "ann", "password": "canary"}
    script = ddl.table("a", "id INT", {"connector": "jdbc", "table-name": "x", "pasword": "canary", **login})
    script += ddl.table("b", "id INT", {"connector": "kafka", "properties.sasl.jaas.config": "canary"})
    script += ddl.table("c", "id INT", {"connector": "unknown", "auth": "canary", "password": "${env:KEY}"})
    script += """CREATE VIEW v AS SELECT id -- canary
        FROM a /*+ OPTIONS('password' = 'canary') */;
        SHOW CREATE TABLE a; SHOW CREATE TABLE b; SHOW CREATE TABLE c; SHOW CREATE VIEW v"""
    out = millrace.run(script, "--output", "table").stdout
    assert "canary" not in out
    assert "\n  'url' = 'jdbc:postgresql://db/shop',\n  'username' = 'ann'\n" in out
    assert "'password' = '${env:KEY}'" in out
    assert "AS SELECT id\nFROM a /*+ OPTIONS('password' = '***') */\n" in out


def test_a_shown_table_can_be_declared_again(millrace):
    columns = "`a``b` TIMESTAMP_LTZ(3), m MAP<STRING, ROW<`STRING` BYTES>>, c AS 1 + /* x */ 2 COMMENT 'it''s'"
    show = "SHOW CREATE TABLE t"
    [[text]] = millrace.run(ddl.table("t", columns, {"connector": "print"}) + show).rows
    assert "TIMESTAMP(3) WITH LOCAL TIME ZONE" in text
    assert millrace.run(f"{text}; {show}").rows == [[text]]


def test_set_lists_what_is_set(millrace):
    script = ddl.settings({"parallelism.default": 3, "pipeline.name": "n", "s3.secret-key": "canary"})
    run = millrace.run(script + "SET; RESET 'pipeline.name'; SET; RESET; SET", "-D", "parallelism.default=2")
    three, name, secret = ["parallelism.default", "3"], ["pipeline.name", "n"], ["s3.secret-key", "******"]
    assert run.rows == [three, name, secret, three, secret, ["parallelism.default", "2"]]


def test_explain_runs_and_declares_nothing(millrace):
    create = "CREATE TABLE o WITH ('connector' = 'print') AS SELECT id + 1 AS n FROM t"
    [[plan], [query], *tables] = millrace.run(
        f"{TABLE} EXPLAIN {create}; EXPLAIN CHANGELOG_MODE, ESTIMATED_COST TABLE t; SHOW TABLES"
    ).rows
    assert [line.split()[0] for line in plan.splitlines()] == ["Sink", "Calc", "Scan"]
    assert query.startswith("Result (id)\n")
    assert tables == [["t"]]


def test_a_table_made_from_a_query_gets_its_rows_by_name(millrace):
    script = """CREATE TABLE o (b, a) WITH ('connector' = 'print') AS SELECT 1 AS a, 'x' AS b;
        CREATE OR REPLACE TABLE o (extra INT, a BIGINT) WITH ('connector' = 'print') AS SELECT 'y' AS b, 2 AS a"""
    assert millrace.run(script).stdout.splitlines() == ["+I[x, 1]", "+I[null, y, 2]"]


BLOCKED = """CREATE CATALOG h WITH ('type' = 'hive');
CREATE TABLE lake (id INT) WITH ('connector' = 'hudi');
CREATE TABLE cache (id INT) WITH ('connector' = 'redis');
CREATE TABLE unused (id INT) WITH ('connector' = 'doris');
CREATE VIEW v AS SELECT DISTINCT id, MULTISET[id] AS ids FROM lake;
INSERT INTO cache SELECT COUNT(*) FROM v
  JOIN v AS w ON v.id = w.id AND w.id IN (SELECT 1 UNION SELECT 2)
  GROUP BY v.id;
SELECT * FROM h.db.missing;
ADD JAR 'x.jar';
"""


@pytest.mark.parametrize(("directive", "status"), [("%tY", 3), ("%H", 3), ("%.2a", 3), ("%q", 1), ("%-d", 1)])
def test_a_format_that_only_java_takes_is_unsupported_rather_than_wrong(millrace, directive, status):
    assert "PRINTF" in millrace.check(f"SELECT PRINTF('{directive}', 1)", status=status).stderr


def test_check_ends_with_a_table_of_all_blockers(millrace):
    scripts = {"good.sql": "SELECT 1", "blocked.sql": BLOCKED, "wrong.sql": "SELECT nope;\nSELECT 1 +;\nSHOW JOBS"}
    for name, text in scripts.items():
        millrace.write(text, name)
    lines = millrace.launch("check", "--offline", *scripts, "absent.sql").wait(1).stdout.splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|")][1:]
    assert [row[:2] for row in rows if row[0]] == [
        ["good.sql", "runs"],
        ["blocked.sql", "not supported yet"],
        ["wrong.sql", "wrong"],
        ["absent.sql", "wrong"],
    ]
    assert sorted(row[2:] for row in rows[1:-4]) == [
        ["line 1", "a catalog of the type 'hive'"],
        ["line 10", "ADD JAR"],
        ["line 2", "the connector 'hudi'"],
        ["line 3", "the connector 'redis'"],
        ["line 5", "the function MULTISET"],
    ]
    assert [row[2] for row in rows[-4:-1]] == ["line 1", "line 2", "line 3"]
    assert lines[-1].startswith("1 of 4 scripts can run unchanged")
