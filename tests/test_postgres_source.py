"""PostgreSQL and GaussDB tables as sources and as lookup tables."""

import json
import re
from pathlib import Path

import pytest

from lab import ddl

SELECT = "SELECT * FROM src;"


def source(server, table, columns, options=None, name="src"):
    return ddl.table(name, columns, {**server.options(table), **(options or {})})


def through(proxy, postgres, table):
    return postgres.options(table, proxy.address)


def ranges(column, count, lower, upper):
    values = {"column": column, "num": count, "lower-bound": lower, "upper-bound": upper}
    return {f"scan.partition.{key}": value for key, value in values.items()}


def ids(*runs):
    return sorted(int(row[0]) for run in runs for row in run.rows)


def scan_sql(front):
    return [sql for sql in front.statements if re.search(r'FROM "public"\S* t\b', sql)][-1]


# The column's type, a value, the declared type, and what the job sees.
VALUES = [
    ("bool", "true", "BOOLEAN", "TRUE"),
    ("int2", "-128", "TINYINT", "-128"),
    ("int8", "-9223372036854775808", "BIGINT", "-9223372036854775808"),
    ("numeric(9, 2)", "12", "INT", "12"),
    ("float4", "0.1", "FLOAT", "0.1"),
    ("float4", "1000000", "INT", "1000000"),
    ("float8", "-1.5e18", "BIGINT", "-1500000000000000000"),
    ("float8", "0.30000000000000004", "DOUBLE", "0.30000000000000004"),
    ("float8", "-Infinity", "DOUBLE", "-Infinity"),
    ("float8", "NaN", "DOUBLE", "NaN"),
    ("numeric", "1.005", "DECIMAL(5, 2)", "1.01"),
    ("text", "né\t\\N\n'张'", "STRING", "né\t\\N\n'张'"),
    ("text", "", "STRING", ""),
    ("char(4)", "ab", "CHAR(4)", "ab  "),
    ("bytea", "\\x00ff5c", "BYTES", "x'00ff5c'"),
    ("date", "0001-01-01", "DATE", "0001-01-01"),
    ("timestamp(0)", "1969-12-31 00:00:00", "DATE", "1969-12-31"),
    ("time", "23:59:59", "TIME", "23:59:59"),
    ("timestamp", "1969-12-31 23:59:59.123956", "TIMESTAMP(3)", "1969-12-31 23:59:59.123"),
    ("timestamptz", "2024-03-05 00:00:00.5+02", "TIMESTAMP_LTZ(6)", "2024-03-05 06:00:00.500000"),
    ("timestamptz", "2024-03-05 00:00:00+00", "TIMESTAMP(0)", "2024-03-05 08:00:00"),
    ("timestamp", "2024-03-05 00:00:00", "TIMESTAMP_LTZ(0)", "2024-03-05 00:00:00"),
    ("uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "STRING", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("json", '{"a":  1}', "STRING", '{"a":  1}'),
    ("jsonb", '{"a":  1}', "STRING", '{"a": 1}'),
    ("inet", "10.0.0.1", "STRING", "10.0.0.1"),
    ("information_schema.cardinal_number", "7", "INT", "7"),
    ("int4[]", "[0:2]={1,NULL,3}", "ARRAY<INT>", "[1, NULL, 3]"),
    ("int4[]", "{{1,2},{3,4}}", "ARRAY<ARRAY<BIGINT>>", "[[1, 2], [3, 4]]"),
    ("int4[]", "{}", "ARRAY<INT>", "[]"),
    ("int4[]", "{1,2}", "STRING", "{1,2}"),
    ("text[]", r'{"a,b","","\"}\\",x}', "ARRAY<STRING>", r'[a,b, , "}\, x]'),
    ("bytea[]", r'{"\\x01"}', "ARRAY<BYTES>", "[x'01']"),
    ("timestamp[]", '{"2024-03-05 01:02:03"}', "ARRAY<TIMESTAMP(0)>", "[2024-03-05 01:02:03]"),
]


def test_types_whatever_the_users_own_settings(millrace, postgres, table, unique):
    user = unique("trust")
    postgres.create(table, ", ".join(f"c{i} {case[0]}" for i, case in enumerate(VALUES)))
    postgres.sql(f"""
        INSERT INTO {table} VALUES ({", ".join(ddl.literal(case[1]) for case in VALUES)});
        INSERT INTO {table} DEFAULT VALUES;
        CREATE ROLE {user} LOGIN SUPERUSER""")
    odd = ["DateStyle = German", "TimeZone = 'Asia/Tokyo'", "extra_float_digits = -5", "bytea_output = escape"]
    postgres.sql(";".join(f"ALTER ROLE {user} SET {setting}" for setting in [*odd, "client_encoding = LATIN1"]))
    columns = ", ".join(f"c{i} {case[2]}" for i, case in enumerate(VALUES))
    zone = ddl.settings({"table.local-time-zone": "Asia/Shanghai"})
    run = millrace.run(zone + source(postgres, table, columns, {"username": user}) + SELECT)
    assert run.rows == [[case[3] for case in VALUES], [None] * len(VALUES)]


@pytest.mark.parametrize(
    ("stored", "good", "bad", "declared"),
    [
        ("int8", "1", "2147483648", "INT"),
        ("numeric", "1", "1.5", "BIGINT"),
        ("numeric", "1", "NaN", "DECIMAL(5, 2)"),
        ("numeric", "1", "999.995", "DECIMAL(5, 2)"),
        ("float8", "1", "1e+300", "FLOAT"),
        ("date", "2024-01-01", "infinity", "DATE"),
        ("date", "2024-01-01", "0044-03-15 BC", "DATE"),
        ("timestamp", "2024-01-01", "2024-01-01 10:00:00", "DATE"),
        ("timestamp", "2024-01-01", "10000-01-01 00:00:00", "TIMESTAMP(3)"),
        ("time", "10:00", "24:00:00", "TIME(0)"),
        ("int4[]", "{1}", "{{1}}", "ARRAY<INT>"),
        ("int4", "1", None, "INT NOT NULL"),
    ],
)
def test_a_value_that_does_not_fit_is_a_row_error(millrace, postgres, table, stored, good, bad, declared):
    postgres.create(table, f"id int PRIMARY KEY, v {stored}")
    postgres.sql(f"INSERT INTO {table} VALUES (10, %s), (20, %s), (30, %s)", [good, bad, good])
    run = millrace.run(source(postgres, table, f"id INT, v {declared}") + SELECT, status=1)
    shown = "NULL" if bad is None else f"'{bad}'"
    assert f"table public.{table}, row 2: column v: {shown} does not fit {declared} (where id is '20')" in run.stderr
    assert ids(run) == [10]


def test_names(millrace, postgres, unique):
    schema = unique("s")
    postgres.sql(f"""
        CREATE SCHEMA {schema};
        CREATE TABLE {schema}.plain AS SELECT 1 AS userid;
        CREATE TABLE {schema}."Mixed" AS SELECT 2 AS "userId";
        CREATE TABLE {schema}."a.""b; --" AS SELECT 3 AS userid""")

    def read(name, url=postgres.url):
        return ids(millrace.run(source(postgres, name, "userId INT", {"url": url}) + SELECT))

    assert read(f"{schema.upper()}.Plain") == read("plain", f"{postgres.url}?currentSchema={schema}") == [1]
    assert read(f'{schema}"."Mixed') == read(f'{schema}."Mixed"') == read(f"{schema}.Mixed") == [2]
    assert read(f'{schema}."a.""b; --"') == [3]


def test_mistakes_are_named(millrace, postgres, table, unique):
    user = unique("trust")
    postgres.sql(f"CREATE TABLE {table} (amount int, day date); CREATE ROLE {user} LOGIN")

    def failure(name, columns, options=None):
        return millrace.run(source(postgres, name, columns, options) + SELECT, status=1).stderr

    assert f"did you mean '{table}'?" in failure(f"{table}x", "amount INT")
    assert "has no column 'amuont'; did you mean 'amount'?" in failure(table, "amuont INT")
    assert "is date, which cannot be read as INT" in failure(table, "`day` INT")
    assert "permission denied" in failure(table, "amount INT", {"username": user})
    assert "must be a number" in failure(table, "amount INT", ranges("day", 2, 0, 9))
    assert "needs 'scan.partition.num' too" in failure(table, "amount INT", {"scan.partition.column": "amount"})


# A condition, and whether PostgreSQL is given it.
FILTERS = [
    ("n > 1 AND n <= 3", True),
    ("n = 100000 OR n IS NULL", True),
    ("n IN (1, 3)", True),
    ("s = 'it''s \\'", True),
    ("s < 'a'", True),
    ("s <> ''", True),
    ("s LIKE '_'", True),
    ("t >= TIMESTAMP '2024-01-01 00:00:00.001'", True),
    ("t = TIMESTAMP '2024-01-01 00:00:00.001'", False),
    ("padded = 'a'", False),
    ("f > 1e0", False),
    ("d = 1.01", False),
    ("n = 1 OR f > 1e0", False),
]


@pytest.mark.parametrize(("condition", "pushed"), FILTERS)
def test_filters_keep_their_meaning(millrace, postgres, gauss_front, table, condition, pushed):
    postgres.create(
        table, 'id int, n int2, s text COLLATE "en-x-icu", padded char(3), f float8, d numeric, t timestamp'
    )
    postgres.sql(f"""INSERT INTO {table} VALUES
        (1, 1, 'B', 'a', 'NaN', 1.005, '2024-01-01 00:00:00.0015'), (2, 2, 'it''s \\', 'b', 2, 1.01, '2024-01-01'),
        (3, 3, '', 'c', 0, 2, NULL), (4, NULL, 'é', NULL, NULL, NULL, '2025-01-01')""")
    front = gauss_front()
    columns = "id INT, n INT, s STRING, padded STRING, f DOUBLE, d DECIMAL(5, 2), t TIMESTAMP(3)"

    def read(policy):
        script = source(front, table, columns, {"filter.handling.policy": policy})
        return ids(millrace.run(f"{script}SELECT id FROM src WHERE {condition};")), "WHERE" in scan_sql(front)

    expected, filtered = read("never")
    assert not filtered
    assert read("always") == (expected, pushed)


def test_only_wanted_columns_and_rows_are_asked_for(millrace, postgres, gauss_front, table):
    postgres.sql(f"CREATE TABLE {table} AS SELECT n AS id, n::float8 AS f, 'x' AS pad FROM generate_series(1, 9) n")
    front = gauss_front()
    script = source(front, table, "id INT, f DOUBLE, pad STRING")
    assert ids(millrace.run(script + "SELECT id FROM src WHERE id > 4 LIMIT 2;")) == [5, 6]
    assert scan_sql(front) == f'SELECT t."id" FROM "public"."{table}" t WHERE t."id" > 4 LIMIT 2'
    assert ids(millrace.run(script + "SELECT id FROM src WHERE f > 4e0 LIMIT 2;")) == [5, 6]
    assert ids(millrace.run(script + "SELECT 7 FROM src;")) == [7] * 9


@pytest.mark.parametrize("parallelism", ["1", "3"])
def test_ranges_cover_their_bounds_once(millrace, postgres, table, parallelism):
    postgres.sql(f"CREATE TABLE {table} AS SELECT n AS id, n / 2.0 AS half FROM generate_series(-9, 99) n")
    run = millrace.run(source(postgres, table, "id INT", ranges("half", 7, -2, 40)) + SELECT, "-p", parallelism)
    assert ids(run) == list(range(-4, 81))


ROWS = 20_000


def fill(postgres, table, key):
    postgres.create(table, f'id int NOT NULL, tag text COLLATE "en-x-icu" NOT NULL {key and ","} {key}')
    tags = "(ARRAY['a', 'B', '', 'x,%2C''y'])[n % 4 + 1]"
    postgres.sql(f"INSERT INTO {table} SELECT n, {tags} FROM generate_series(1, {ROWS}) n ORDER BY md5(n::text)")


@pytest.mark.parametrize("key", ["PRIMARY KEY (id)", "UNIQUE (tag, id)"])
def test_a_cut_scan_goes_on_after_its_last_row(millrace, postgres, postgres_proxy, table, key):
    fill(postgres, table, key)
    postgres_proxy.cut_after = 50_000
    run = millrace.run(ddl.table("src", "id INT", through(postgres_proxy, postgres, table)) + SELECT)
    assert "trying again" in run.stderr
    assert ids(run) == list(range(1, ROWS + 1))


def test_a_cut_scan_without_a_key_says_what_a_restart_does(millrace, postgres, postgres_proxy, table):
    fill(postgres, table, "")
    postgres_proxy.cut_after = 50_000
    run = millrace.run(ddl.table("src", "id INT", through(postgres_proxy, postgres, table)) + SELECT, status=1)
    assert "a restart reads an unfinished scan again from its start" in run.stderr
    assert "running the job again repeats the rows read so far" in run.stderr


def test_a_killed_scan_resumes(millrace, postgres, postgres_proxy, clickhouse, table):
    fill(postgres, table, "PRIMARY KEY (tag, id)")
    clickhouse.create(table, "id Int32", settings="non_replicated_deduplication_window = 100")

    def script(count):
        options = {**through(postgres_proxy, postgres, table), **ranges("id", count, 1, ROWS)}
        sink = ddl.clickhouse_sink(clickhouse, table, "id INT", {"sink.buffer-flush.interval": "100ms"})
        return ddl.table("src", "id INT", options) + sink + ddl.COPY

    postgres_proxy.silent_after = 150_000
    run = millrace.start(script(4), "-p", "1")
    run.wait_until(lambda: clickhouse.count(table) > ROWS / 4)
    run.kill()
    postgres_proxy.silent_after = None
    assert clickhouse.count(table) < ROWS
    assert "'scan.partition.*' has changed" in millrace.run(script(5), status=1).stderr
    millrace.run(script(4), "-p", "2")
    assert clickhouse.rows(f"SELECT count(), uniqExact(id) FROM {table}") == [(ROWS, ROWS)]


def test_a_slow_query_is_not_taken_for_a_dead_link(millrace, postgres, table):
    postgres.sql(f"CREATE VIEW {table} AS SELECT 1 AS id FROM pg_sleep(2.2)")
    run = millrace.run(source(postgres, table, "id INT", {"connection.max-retry-timeout": "1s"}) + SELECT)
    assert ids(run) == [1]
    assert "trying again" not in run.stderr


def test_a_large_table_takes_little_memory(millrace, postgres, postgres_proxy, table):
    postgres.sql(f"CREATE VIEW {table} AS SELECT n AS id, repeat('x', 1000) AS pad FROM generate_series(1, 400000) n")
    postgres_proxy.silent_after = 400_000_000  # Keeps the process alive for the measurement.
    script = ddl.table("src", "id BIGINT, pad STRING", through(postgres_proxy, postgres, table))
    run = millrace.start(script + "SELECT id FROM src WHERE CHAR_LENGTH(pad) = 1000 AND MOD(id, 390000) = 0;")
    assert run.wait_for_rows(1) == [["390000"]]
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())[1])
    assert peak_kib < 75 * 1024
    run.stop()


def join(millrace, dimension, columns, keys, on, select="d.v"):
    """Looks up `keys`, which are JSON objects; gives each one's matches."""
    lines = "".join(json.dumps({"n": n, **key}) + "\n" for n, key in enumerate(keys))
    files = {"connector": "filesystem", "path": millrace.write(lines, "keys.json"), "format": "json"}
    script = ddl.table("src", f"n INT, {columns}, pt AS PROCTIME()", files) + dimension
    run = millrace.run(f"{script}SELECT s.n, {select} FROM src s JOIN dim FOR SYSTEM_TIME AS OF s.pt d ON {on};")
    return [sorted(row[1] for row in run.rows if row[0] == str(n)) for n in range(len(keys))]


UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@pytest.mark.parametrize("composite", [False, True])
@pytest.mark.parametrize(
    ("stored", "declared", "present", "absent"),
    [
        ("int2", "BIGINT", -7, [8, 2**40]),
        ("int4", "STRING", "7", ["07", "seven", ""]),
        ("int4", "DECIMAL(9, 2)", 7, [7.5]),
        ("varchar(9)", "INT", 7, [8]),
        ("numeric(9, 2)", "DECIMAL(9, 2)", 1.5, [1.51]),
        ("numeric", "DOUBLE", 1.5, ["Infinity"]),
        ("float4", "DOUBLE", 0.1, [1e300, 1e-300]),
        ("varchar(9)", "STRING", "a'\"\\,}", ["a'\"\\,} ", "NULL", "a\0", "x" * 10, "'); --"]),
        ("char(4)", "STRING", "ab", ["abc", "abcde"]),
        ("uuid", "STRING", UUID, ["nonsense", UUID.upper()]),
        ("inet", "STRING", "10.0.0.1", ["nonsense"]),
        ("bool", "BOOLEAN", True, [False]),
        ("date", "DATE", "2024-02-29", ["0000-01-01"]),
        ("timestamp", "TIMESTAMP(9)", "2024-02-29 01:02:03.5", ["2024-02-29 01:02:03.500000001"]),
    ],
)
def test_lookup_keys_of_each_type(millrace, postgres, table, stored, declared, present, absent, composite):
    postgres.create(table, f"k {stored}, part int, v text")
    postgres.sql(f"INSERT INTO {table} VALUES (%s, 1, 'one'), (%s, 1, 'two')", [str(present)] * 2)
    dimension = source(postgres, table, f"k {declared}, part INT, v STRING", name="dim")
    keys = [{"k": key, "part": 1} for key in [present, *absent]]
    on = "s.k = d.k" + (" AND s.part = d.part" if composite else "")
    assert join(millrace, dimension, f"k {declared}, part INT", keys, on) == [["one", "two"]] + [[]] * len(absent)


@pytest.mark.parametrize("pose", ["dws", "opengauss"])
def test_one_query_serves_a_batch_within_gaussdbs_sql(millrace, postgres, gauss_front, table, pose):
    postgres.create(table, "a int, b text, v text, PRIMARY KEY (a, b)")
    postgres.sql(f"INSERT INTO {table} VALUES (1, 'x', '1x'), (1, 'y', '1y'), (2, 'x', '2x')")
    front = gauss_front(pose=pose, oracle_mode=True)
    dimension = source(front, table, "a INT, b STRING, v STRING", name="dim")
    keys = [{"a": 1, "b": "y"}, {"a": 2, "b": "x"}, {"a": 2, "b": "y"}, {"a": 1, "b": ""}]
    assert join(millrace, dimension, "a INT, b STRING", keys, "s.a = d.a AND s.b = d.b") == [["1y"], ["2x"], [], []]
    assert sum("JOIN (VALUES" in sql for sql in front.statements) == 1
    assert len(millrace.run(dimension + "SELECT v FROM dim WHERE b <> '';").rows) == 3
    assert front.refusals == []


def test_a_key_that_the_databases_encoding_lacks_has_no_rows(millrace, postgres, unique):
    database = unique("latin")
    postgres.sql(f"CREATE DATABASE {database} ENCODING LATIN1 TEMPLATE template0")
    with postgres.connect(database) as connection:
        connection.execute("CREATE TABLE words AS SELECT 'né' AS k, 'born' AS v")
    url = f"jdbc:postgresql://{postgres.address}/{database}"
    dimension = source(postgres, "words", "k STRING, v STRING", {"url": url}, name="dim")
    assert join(millrace, dimension, "k STRING", [{"k": "né"}, {"k": "张"}], "s.k = d.k") == [["born"], []]


def test_lookups_outlive_idle_and_silent_connections(millrace, postgres, postgres_proxy, kafka, topic, table):
    postgres.sql(f"CREATE TABLE {table} AS SELECT generate_series(1, 3) AS id")
    options = through(postgres_proxy, postgres, table)
    options["url"] += f"?socketTimeout=1&ApplicationName={table}&options=-c+idle_session_timeout=1000"
    run = millrace.start(
        ddl.kafka_source(kafka, topic, "id INT, pt AS PROCTIME()")
        + ddl.table("dim", "id INT", options)
        + "SELECT d.id FROM src s JOIN dim FOR SYSTEM_TIME AS OF s.pt d ON s.id = d.id;"
    )

    def look_up(key):
        kafka.send(topic, [json.dumps({"id": key})])
        run.wait_for_rows(key)

    look_up(1)
    run.wait_until(lambda: postgres.count(f"pg_stat_activity WHERE application_name = '{table}'") == 0)
    look_up(2)
    assert "trying again" not in run.stderr
    postgres_proxy.silence()
    look_up(3)
    assert "has been silent for 1 s" in run.stderr
    assert ids(run.stop()) == [1, 2, 3]


@pytest.fixture
def reader(postgres, unique):
    name = unique("role")
    postgres.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{postgres.password}'")
    return name


LOOK_UP = """CREATE VIEW one AS SELECT id, PROCTIME() AS pt FROM (VALUES (1)) AS t (id);
    SELECT v FROM one JOIN src FOR SYSTEM_TIME AS OF one.pt ON one.id = src.id;"""
BOTH_READS = pytest.mark.parametrize("query", [SELECT, LOOK_UP], ids=["scan", "lookup"])


def test_a_key_that_the_role_may_not_read_is_left_out(millrace, postgres, table, reader):
    postgres.sql(f"""CREATE TABLE {table} (id int PRIMARY KEY, v int); INSERT INTO {table} VALUES (1, 7);
        GRANT SELECT (v) ON {table} TO {reader}""")
    run = millrace.run(source(postgres, table, "v INT", {"username": reader}) + SELECT)
    assert run.rows == [["7"]]
    assert "repeats those rows" in run.stderr


@BOTH_READS
def test_a_missing_right_names_the_role(millrace, postgres, table, reader, query):
    postgres.create(table, "id int PRIMARY KEY, v int")
    run = millrace.run(source(postgres, table, "id INT, v INT", {"username": reader}) + query, status=1)
    assert f"the role '{reader}' needs USAGE on the schema and, on the table, SELECT" in run.stderr


@BOTH_READS
def test_a_read_that_always_times_out_stops_the_job(millrace, postgres, table, reader, query):
    postgres.sql(f"""CREATE VIEW {table} AS SELECT 1 AS id, 2 AS v FROM pg_sleep(9);
        GRANT SELECT ON {table} TO {reader}; ALTER ROLE {reader} SET statement_timeout = 200""")
    run = millrace.run(source(postgres, table, "id INT, v INT", {"username": reader}) + query, status=1)
    assert "raise the role's statement_timeout" in run.stderr


@BOTH_READS
def test_a_read_that_exceeds_a_configured_limit_stops_the_job(millrace, postgres, table, reader, query):
    postgres.sql(f"""CREATE VIEW {table} AS SELECT n AS id, n AS v FROM generate_series(1, 50000) n;
        GRANT SELECT ON {table} TO {reader};
        ALTER ROLE {reader} SET work_mem = '64kB'; ALTER ROLE {reader} SET temp_file_limit = 0""")
    run = millrace.run(source(postgres, table, "id INT, v INT", {"username": reader}) + query, status=1)
    assert "exceeds" in run.stderr
    assert "temp_file_limit" in run.stderr
    assert "trying again" not in run.stderr


def test_a_bad_value_in_a_lookup_names_its_key(millrace, postgres, table):
    postgres.sql(f"CREATE TABLE {table} (id int, v bigint); INSERT INTO {table} VALUES (1, 2147483648)")
    run = millrace.run(source(postgres, table, "id INT, v INT") + LOOK_UP, status=1)
    assert "does not fit INT (where id is '1')" in run.stderr


def test_a_full_cache_that_never_loads_in_time_stops_the_job(millrace, postgres, table):
    postgres.sql(f"CREATE VIEW {table} AS SELECT 1 AS id FROM pg_sleep(60)")
    options = {"lookup.cache": "FULL", "lookup.full-cache.periodic-reload.interval": "1h"}
    options["url"] = postgres.url + "?options=-c%20statement_timeout=200"
    script = ddl.table("src", "id INT, pt AS PROCTIME()", {"connector": "datagen", "number-of-rows": 1})
    script += source(postgres, table, "id INT", options, name="dim")
    run = millrace.run(script + "SELECT * FROM src JOIN dim FOR SYSTEM_TIME AS OF pt ON src.id = dim.id;", status=1)
    assert "4 times with no progress; raise the role's statement_timeout" in run.stderr
