"""ClickHouse as a source: types, push-down, and scans that break off."""

import re

import pytest

from lab import ddl
from lab.handler import Reply
from lab.proxy import FaultProxy

ALL = "SELECT * FROM src;"
UUID = "00112233-4455-6677-8899-aabbccddeeff"

# ClickHouse type, its value, SQL type, and the text that the job shows.
COMMON = [
    ("UInt8", "1", "BOOLEAN", "TRUE"),
    ("Int8", "-128", "TINYINT", "-128"),
    ("UInt8", "255", "SMALLINT", "255"),
    ("Int64", "-32768", "SMALLINT", "-32768"),
    ("UInt32", "4294967295", "BIGINT", "4294967295"),
    ("Nullable(Int64)", "9007199254740993", "BIGINT", "9007199254740993"),
    ("Nullable(Int64)", "NULL", "INT", None),
    ("UInt64", "18446744073709551615", "DECIMAL(20, 0)", "18446744073709551615"),
    ("UInt64", "18446744073709551615", "STRING", "18446744073709551615"),
    ("Int64", "-9223372036854775808", "DECIMAL(21, 2)", "-9223372036854775808.00"),
    ("Int16", "300", "DOUBLE", "300.0"),
    ("Float32", "0.1234", "FLOAT", "0.1234"),
    ("Float64", "95.1", "DOUBLE", "95.1"),
    ("Float64", "0.1", "DECIMAL(9, 2)", "0.10"),
    ("Float32", "7", "INT", "7"),
    ("Decimal32(2)", "0.45", "DECIMAL(9, 2)", "0.45"),
    ("Decimal64(3)", "-1.005", "DECIMAL(9, 2)", "-1.01"),
    ("Decimal64(3)", "12", "INT", "12"),
    ("Decimal64(3)", "0.1", "DOUBLE", "0.1"),
    ("Decimal(30, 18)", "8421.123456789012345678", "DECIMAL(30, 18)", "8421.123456789012345678"),
    ("String", "'" + "né" * 200 + "'", "STRING", "né" * 200),
    ("String", "'-5'", "INT", "-5"),
    ("String", r"'\xFF\0'", "BYTES", "x'ff00'"),
    ("FixedString(4)", "'ab'", "STRING", "ab"),
    ("FixedString(3)", "'ab'", "BYTES", "x'616200'"),
    ("Nullable(String)", "NULL", "INT", None),
    ("Nullable(Enum8('a' = 1))", "NULL", "STRING", None),
    (r"Enum16('a' = 1, 'it\'s' = -300)", r"'it\'s'", "STRING", "it's"),
    ("Enum8('a' = 1, 'b' = -2)", "'b'", "INT", "-2"),
    ("UUID", f"'{UUID}'", "STRING", UUID),
    ("UUID", f"'{UUID}'", "BYTES", f"x'{UUID.replace('-', '')}'"),
    ("Nullable(UUID)", "NULL", "STRING", None),
    ("Date", "'2021-05-29'", "DATE", "2021-05-29"),
    ("Date", "'2021-05-29'", "STRING", "2021-05-29"),
    ("DateTime", "'2021-05-21 10:05:10'", "TIMESTAMP(0)", "2021-05-21 18:05:10"),
    ("DateTime", "'2021-05-21 10:05:10'", "TIMESTAMP_LTZ(0)", "2021-05-21 18:05:10"),
    ("DateTime", "'2021-05-21 16:00:00'", "DATE", "2021-05-22"),
    ("DateTime", "'1970-01-02 00:00:00'", "BIGINT", "86400"),
    ("DateTime", "'1970-01-01 23:09:01'", "TIME", "07:09:01"),
    ("LowCardinality(String)", "'x'", "STRING", "x"),
    ("LowCardinality(String)", "'4'", "INT", "4"),
    ("LowCardinality(Nullable(String))", "NULL", "STRING", None),
    ("Array(LowCardinality(String))", "['a', 'b', 'a']", "ARRAY<STRING>", "[a, b, a]"),
    ("Array(LowCardinality(String))", "[]", "ARRAY<STRING>", "[]"),
    ("Array(Nullable(Int32))", "[5, NULL, 6]", "ARRAY<INT>", "[5, NULL, 6]"),
    ("Array(Array(UInt8))", "[[1], [], [2, 3]]", "ARRAY<ARRAY<INT>>", "[[1], [], [2, 3]]"),
    ("Tuple(Int8, String)", "(1, 'x')", "ROW<a INT, b STRING>", "(1, x)"),
]
CURRENT = [
    ("Array(Tuple(String, Int8))", "[('k', 1)]", "MAP<STRING, INT>", "{k=1}"),
    ("Bool", "true", "BOOLEAN", "TRUE"),
    ("Int128", "-2", "BIGINT", "-2"),
    ("Array(Nullable(UInt128))", f"[{'9' * 38}, NULL]", "ARRAY<DECIMAL(38, 0)>", f"[{'9' * 38}, NULL]"),
    ("UInt256", str(2**256 - 1), "STRING", str(2**256 - 1)),
    ("Decimal(76, 40)", "-" + "9" * 36 + ".25", "DECIMAL(38, 2)", "-" + "9" * 36 + ".25"),
    ("Date32", "'1958-04-17'", "DATE", "1958-04-17"),
    ("DateTime64(6)", "'1969-12-31 23:59:59.123456'", "TIMESTAMP(3)", "1970-01-01 07:59:59.123"),
    ("DateTime64(3, 'Asia/Tokyo')", "'2031-03-09 23:00:00.5'", "TIMESTAMP_LTZ(3)", "2031-03-09 22:00:00.500"),
    ("Time", "'08:09:01'", "TIME", "08:09:01"),
    ("Time64(3)", "'08:09:01.25'", "TIME", "08:09:01"),
    ("IPv4", "'10.0.0.255'", "STRING", "10.0.0.255"),
    ("IPv4", "'10.0.0.255'", "BIGINT", "167772415"),
    ("IPv6", "'2001:db8::1'", "STRING", "2001:db8::1"),
    ("Map(LowCardinality(String), Nullable(Int32))", "{'p': NULL}", "MAP<STRING, INT>", "{p=NULL}"),
    ("Tuple(`b c` String, a Int8)", "('x', 1)", "ROW<a INT, `b c` STRING>", "(1, x)"),
    ("Point", "(1, 2)", "ROW<x DOUBLE, y DOUBLE>", "(1.0, 2.0)"),
    ("SimpleAggregateFunction(sum, Int64)", "4", "INT", "4"),
    ("JSON", """'{"a": {"b": "c"}}'""", "STRING", '{"a":{"b":"c"}}'),
    ("Nullable(JSON)", "NULL", "STRING", None),
]


@pytest.fixture(params=["clickhouse", "debian_clickhouse"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def front(server):
    with FaultProxy(server.address) as proxy:
        yield proxy


def source(server, table, columns, options=None):
    return ddl.clickhouse_sink(server, table, columns, options, name="src")


def is_scan(request):
    return request.body.endswith(b"FORMAT Native") and request.body.startswith(b"SELECT")


def scans(proxy):
    return [request.body.decode() for request in proxy.requests if is_scan(request)]


def cut(proxy, share, ending=None):
    """Breaks the connection during the reply to a scan, or gives the reply another `ending` under status 200."""

    def action(request):
        body = proxy.forward(request).body
        body = body[: int(len(body) * share)]
        if ending is not None:
            return Reply(200, body + ending)
        return Reply(200, b"%x\r\n%b\r\n" % (len(body), body), {"Transfer-Encoding": "chunked", "Connection": "close"})

    proxy.intercept(action, when=is_scan)


def test_every_type_is_read(millrace, server, table):
    cases = COMMON + (CURRENT if not server.user else [])
    stored_types, values, sql_types, expected = zip(*cases, strict=True)

    def each(items):
        return ", ".join(f"c{index} {item}" for index, item in enumerate(items))

    server.create(table, f"{each(stored_types)}, n Nested(a Int8, b String), id Int8")
    row = f"({', '.join(values)}, [1, 2], ['x', 'y'], 0)"
    server.sql(f"INSERT INTO {table} VALUES {row}, {row}, {row}")
    script = source(server, table, f"{each(sql_types)}, n ARRAY<ROW<b STRING, a INT>>") + ALL
    rows = millrace.run(script, "-D", "table.local-time-zone=Asia/Shanghai").rows
    assert rows == [[*expected, "[(x, 1), (y, 2)]"]] * 3


@pytest.mark.parametrize(
    ("stored_type", "good", "bad", "sql_type", "reason"),
    [
        ("UInt64", "1", str(2**63), "BIGINT", f"{2**63} does not fit BIGINT"),
        ("UInt8", "1", "2", "BOOLEAN", "2 does not fit BOOLEAN"),
        ("Decimal(9, 2)", "1", "1.5", "INT", "1.50 does not fit INT"),
        ("Decimal(9, 2)", "99.94", "99.95", "DECIMAL(3, 1)", "99.95 does not fit DECIMAL(3, 1)"),
        ("Int256", "1", "1" + "0" * 38, "DECIMAL(38, 0)", "does not fit DECIMAL(38, 0)"),
        ("Float64", "inf", "1e300", "FLOAT", "1.0E300 does not fit FLOAT"),
        ("Nullable(Int8)", "1", "NULL", "INT NOT NULL", "NULL does not fit INT NOT NULL"),
        ("LowCardinality(String)", "'é'", r"'\xC3'", "STRING", "is not UTF-8"),
        ("Array(Int16)", "[1, 2]", "[1, 300]", "ARRAY<TINYINT>", "300 does not fit TINYINT"),
        ("Time", "'01:00:00'", "'25:00:00'", "TIME", "does not fit TIME"),
        ("DateTime", "86400", "172800", "TIME", "does not fit TIME"),
    ],
)
def test_a_value_that_does_not_fit_is_a_row_error(
    millrace, clickhouse, table, stored_type, good, bad, sql_type, reason
):
    clickhouse.create(table, f"id Int32, v {stored_type}")
    clickhouse.sql(f"INSERT INTO {table} VALUES (1, {good}), (7, {bad}), (9, {good})")
    run = millrace.run(source(clickhouse, table, f"id INT, v {sql_type}") + ALL, status=1)
    assert [row[0] for row in run.rows] == ["1"]
    assert re.search(rf"{table}, row 2: column v: .*{re.escape(reason)}.* \(at id = 7\)", run.stderr)


@pytest.mark.parametrize(
    ("name", "columns", "options", "message"),
    [
        ("{}_not", "id INT", {}, "is missing"),
        ("{}", "idd INT", {}, "has no column 'idd'; did you mean 'id'?"),
        ("{}", "id DATE", {}, "column 'id' is DATE in the job but Int32"),
        ("{}", "v STRING", {}, "Millrace cannot read that type"),
        ("{}", "vs ARRAY<STRING>", {}, "Millrace cannot read that type"),
        ("{}", "e INT", {}, "is EPHEMERAL"),
        ("{}", "id INT", {"column": "id) OR (1", "num": 2, "lower-bound": 0, "upper-bound": 9}, "has no column"),
        ("{}", "id INT", {"column": "v", "num": 2, "lower-bound": 0, "upper-bound": 9}, "must name a numeric column"),
    ],
)
def test_check_explains_a_table_that_cannot_be_read(millrace, clickhouse, table, name, columns, options, message):
    clickhouse.create(table, "id Int32, v Dynamic, vs Array(Dynamic), e Int32 EPHEMERAL")
    options = {f"scan.partition.{key}": value for key, value in options.items()}
    run = millrace.check(source(clickhouse, name.format(table), columns, options) + ALL, status=1)
    assert message in run.stdout + run.stderr


def test_wide_integers_reach_kafka_exactly(millrace, server, kafka, topic, table):
    server.create(table, "id Int32, h UInt64, n Nullable(Int64)")
    server.sql(f"INSERT INTO {table} VALUES (1, {2**64 - 1}, {2**53 + 1})")
    columns = "id INT, h DECIMAL(20, 0), n BIGINT"
    options = {"connector": "kafka", "topic": topic, "properties.bootstrap.servers": kafka.address, "format": "json"}
    millrace.run(source(server, table, columns) + ddl.table("sink", columns, options) + ddl.COPY)
    text = ddl.kafka_source(kafka, topic, "id STRING, h STRING, n STRING", bounded=True)
    assert millrace.run(text + ALL, "--fresh").rows == [["1", str(2**64 - 1), str(2**53 + 1)]]


# A condition, and whether the server gets it.
FILTERS = [
    ("n > 3 AND n <> 5", True),
    ("n = -1 OR n IN (2, 300) OR s IS NULL", True),
    ("n < 300", False),
    (r"s = 'a''b\' OR s = ') OR 1 --'", True),
    ("s > 'z'", True),
    ("s LIKE '_' OR s LIKE '%.%'", True),
    ("f = 'a' OR f = 'toolong'", True),
    ("f > 'a'", True),
    ("e = 'x' OR e = 'none'", True),
    ("e > 'x'", False),
    (f"u = '{UUID}' OR u = 'no'", True),
    ("m >= 1.25", True),
    ("rounded = 1.3", False),
    ("d < DATE '2021-11-05'", True),
    ("ts >= TIMESTAMP '2021-11-07 02:00:00'", True),
    ("ts = TIMESTAMP '2021-11-07 01:30:00'", True),
    ("ts < TIMESTAMP '2021-11-07 01:15:00'", False),
    ("x > 0", False),
]


def test_filters_keep_their_meaning(millrace, server, front, table):
    stored = "n UInt8, s Nullable(String), f FixedString(2), e Enum8('y' = 1, 'x' = 2), u UUID, m Decimal(9, 2)"
    server.create(table, f"id Int32, {stored}, rounded Decimal(9, 2), d Date, ts DateTime, x Float64")
    texts = ["NULL", r"'a\'b\\'", "'é'", "'a.b'", "') OR 1 --'", "'Z'", "''", r"'\n'"]
    rows = (
        f"({n}, {n}, {text}, '{['a', 'ab', ''][n % 3]}', '{'xy'[n % 2]}', '{UUID[:-1]}{'f0'[n % 2]}', {n / 4}, "
        f"{n / 4}, '2021-11-0{n + 1}', {1636259400 + 1800 * n}, {['nan', 1, -1][n % 3]})"
        for n, text in enumerate(texts)
    )
    server.sql(f"INSERT INTO {table} VALUES " + ", ".join(rows))
    columns = "id INT, n INT, s STRING, f STRING, e STRING, u STRING, m DECIMAL(9, 2), rounded DECIMAL(9, 1), d DATE"

    def selected(policy):
        script = source(front, table, columns + ", ts TIMESTAMP(3), x DOUBLE", {"filter.handling.policy": policy})
        script += "".join(f"SELECT {index}, id FROM src WHERE {test};\n" for index, (test, _) in enumerate(FILTERS))
        return millrace.run(script, "-D", "table.local-time-zone=America/New_York").rows

    pushed = selected("always")
    assert [" WHERE " in sql for sql in scans(front)] == [is_pushed for _, is_pushed in FILTERS]
    assert pushed == selected("never")
    assert {int(index) for index, _ in pushed} == set(range(len(FILTERS)))


def test_only_the_needed_columns_and_rows_are_asked_for(millrace, server, front, table):
    server.create(table, "id Int32, unused String, x Float64")
    server.sql(f"INSERT INTO {table} SELECT number, 'u', number FROM numbers(100)")
    tables = source(front, table, "id INT, unused STRING, x DOUBLE")
    assert millrace.run(tables + "SELECT id FROM src WHERE id > 50 LIMIT 2;").rows == [["51"], ["52"]]
    assert millrace.run(tables + "SELECT id FROM src WHERE x > 50 LIMIT 2;").rows == [["51"], ["52"]]
    exact, loose = scans(front)
    assert "LIMIT 2" in exact
    assert "LIMIT" not in loose
    assert "unused" not in exact + loose


def test_odd_names_and_a_read_only_user(millrace, server, table):
    name = rf"`{table} \`;--`"
    server.create(name, r"`a\`, 1 --` Int8, `sel\\ect` String", "Memory")
    server.sql(f"INSERT INTO {name} VALUES (5, 'x')")
    url = f"jdbc:ch://{server.address}" + ("?readonly=1" if server.user else "")
    tables = source(server, name, r"`a``, 1 --` INT, `sel\ect` STRING", {"url": url})
    assert millrace.run(tables + ALL + "SELECT 'none' FROM src;").rows == [["5", "x"], ["none"]]


def test_settings_that_would_cut_the_table_are_overridden(millrace, server, table):
    server.create(table, "id Int32")
    server.sql(f"INSERT INTO {table} SELECT number FROM numbers(50000)")
    url = f"jdbc:ch://{server.address}?max_result_rows=10&result_overflow_mode=break"
    assert "Code: 396" in millrace.run(source(server, table, "id INT", {"url": url}) + ALL, status=1).stderr


def test_a_distributed_table_is_not_left_to_skip_shards(millrace, clickhouse, proxy, table):
    clickhouse.create(table, "id Int32")
    assert millrace.run(source(proxy, table, "id INT") + ALL).rows == []
    assert " SETTINGS skip_unavailable_shards = 0 " in scans(proxy)[0]


def test_a_scan_that_always_takes_too_long_stops_the_job(millrace, clickhouse, table):
    clickhouse.sql(f"CREATE VIEW {table} AS SELECT sum(number + sleep(0.05)) AS id FROM system.numbers")
    url = f"jdbc:ch://{clickhouse.address}?max_execution_time=0.2"
    stderr = millrace.run(source(clickhouse, table, "id BIGINT", {"url": url}) + ALL, status=1).stderr
    assert re.search(f"error: .*{table}.* 4 times with no progress; raise max_execution_time ", stderr)


def test_ranges_are_read_side_by_side(millrace, server, front, table):
    server.create(table, "id Int32")
    server.sql(f"INSERT INTO {table} SELECT number - 10 FROM numbers(100)")
    ranges = {"column": "id", "num": 5, "lower-bound": -3, "upper-bound": 80}
    script = source(front, table, "id INT", {f"scan.partition.{key}": value for key, value in ranges.items()}) + ALL
    assert sorted(int(row[0]) for row in millrace.run(script, "-p", "2").rows) == list(range(-3, 81))
    assert len(scans(front)) == 5


KEYS = {
    "an expression and few values": "(toStartOfDay(ts), k)",
    "many types": "(e, f, d, s, u)",
    "a unique one": "n",
}


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_a_broken_scan_goes_on_where_it_was(millrace, server, front, table, key):
    columns = "n UInt32, v Int32, k Int8, ts DateTime, e Enum8('z' = 1, 'a' = 2), f FixedString(2), d Date, s String"
    server.create(table, columns + ", u UUID", f"MergeTree ORDER BY {key}")
    values = (
        "number, intDiv(number, 7) % 100, number % 2 - 1, toDateTime(number % 3 * 86400), ['z', 'a'][number % 2 + 1], "
        r"toFixedString(['', '\t'][number % 4 > 1 ? 1 : 2], 2), toDate(number % 3), "
        r"['\xFF\'', 'é\\', ''][number % 5 % 3 + 1], "
        f"toUUID(['{UUID}', '{UUID[:9]}{UUID[9:][::-1][-4:]}-0000-ffff-000000000000'][number % 11 % 2 + 1])"
    )
    for _ in range(2):
        server.sql(f"INSERT INTO {table} SELECT {values} FROM numbers(1500)")
    cut(front, 0.3)  # Between two blocks.
    cut(front, 0.4, b"Code: 241. DB::Exception: Memory limit exceeded")
    cut(front, 0.013, b"")
    url = f"jdbc:ch://{front.address}?max_block_size=100"
    run = millrace.run(source(front, table, "v INT", {"url": url}) + ALL)
    assert sorted(int(v) for (v,) in run.rows) == sorted(server.column(f"SELECT v FROM {table}"))
    assert "Memory limit exceeded" in run.stderr
    assert [" WHERE " in sql for sql in scans(front)] == [False, True, True, True]


def test_a_scan_without_a_key_fails_when_it_breaks(millrace, clickhouse, proxy, table, unique):
    clickhouse.create(table, "id Int32", "MergeTree ORDER BY tuple()")
    clickhouse.sql(f"INSERT INTO {table} SELECT number FROM numbers(30000)")
    target = unique()
    clickhouse.create(target, "id Int32")
    job = source(proxy, table, "id INT") + ddl.clickhouse_sink(clickhouse, target, "id INT") + ddl.COPY
    cut(proxy, 0.5)
    first = millrace.run(job, status=1).stderr
    assert "a restart reads an unfinished scan again" in first
    assert "broke off after 8,192 rows" in first
    assert "8,192 rows will come twice" in millrace.run(job).stderr

    cut(proxy, 0.5)
    rows = millrace.run(source(proxy, table, "id INT PRIMARY KEY NOT ENFORCED") + ALL).rows
    assert rows == [[str(number)] for number in range(30000)]


def test_an_error_after_the_first_rows_fails_the_scan(millrace, debian_clickhouse, table):
    late = "SELECT number + throwIf(number = 900000) AS id FROM system.numbers LIMIT 1000000"
    debian_clickhouse.sql(f"CREATE VIEW {table} AS {late}")
    sink = ddl.table("sink", "id BIGINT", {"connector": "blackhole"})
    stderr = millrace.run(source(debian_clickhouse, table, "id BIGINT") + sink + ddl.COPY, status=1).stderr
    assert "Code: 395" in stderr
    assert re.search(r"failed after .* read \d{3},\d{3}|failed after .* \d{3},\d{3} rows", stderr)


@pytest.mark.parametrize("mark", [b"__exception__\r\n", b"\r\n__exception__\r\ntag\r\n"])
def test_a_late_error_is_not_taken_for_the_start_of_a_block(millrace, clickhouse, proxy, table, mark):
    names = [f"c{number}" for number in range(mark[0])]
    clickhouse.create(table, ", ".join(f"{name} Int8" for name in names), "Memory")
    clickhouse.sql(f"INSERT INTO {table} (c0) VALUES (1)")

    def fail_late(request):
        body = proxy.forward(request).body + mark + b"Code: 395. DB::Exception: refused\n"
        return Reply(200, b"%x\r\n%b\r\n" % (len(body), body), {"Transfer-Encoding": "chunked", "Connection": "close"})

    proxy.intercept(fail_late, when=is_scan)
    script = source(proxy, table, ", ".join(f"{name} INT" for name in names)) + ALL
    assert "answered: Code: 395" in millrace.run(script, status=1).stderr


def test_wide_rows_come_in_small_blocks(millrace, clickhouse, proxy, table):
    clickhouse.create(table, "id Int32, s String", "MergeTree ORDER BY intDiv(id, 100)")  # Its rows all tie.
    clickhouse.sql(f"INSERT INTO {table} SELECT number, repeat('x', 1000000) FROM numbers(40)")
    tables = source(proxy, table, "id INT, s STRING")
    lengths = "SELECT id, CHAR_LENGTH(s) FROM src;"
    whole = source(proxy, table, "id INT, s STRING", {"url": f"jdbc:ch://{proxy.address}?max_block_size=19"})
    for script in (tables + lengths, whole + lengths):
        assert millrace.run(script).rows == [[str(number), "1000000"] for number in range(40)]
    millrace.run(tables + "SELECT id FROM src;")
    assert [request.params["max_block_size"] for request in proxy.requests if is_scan(request)] == ["8", "19", "8192"]


def test_a_restart_goes_on_at_the_row_that_stopped_the_job(millrace, server, table, unique):
    server.create(table, "k Int8, v Int32", "MergeTree ORDER BY k")
    server.sql(f"INSERT INTO {table} SELECT number % 2, intDiv(number, 6) FROM numbers(60000)")
    target = unique()
    server.create(target, "k Int8, v Int32", "MergeTree ORDER BY k")

    def job(divisor, options=None):
        tables = source(server, table, "k INT, v INT", options) + ddl.clickhouse_sink(server, target, "k INT, v INT")
        return f"{tables}INSERT INTO sink SELECT k, v + 0 * (1 / ({divisor})) FROM src;"

    for _ in range(2):
        assert f"{table}, row 45001" in millrace.run(job("k * v - 5000"), status=1).stderr
        assert server.count(target) == 45000
    ranges = {"column": "k", "num": 2, "lower-bound": 0, "upper-bound": 1}
    edited = job("k + 1", {f"scan.partition.{key}": value for key, value in ranges.items()})
    assert "start anew with --fresh" in millrace.run(edited, status=1).stderr
    millrace.run(job("k + 1"))
    assert server.rows(f"SELECT * FROM {target} ORDER BY k, v") == server.rows(f"SELECT * FROM {table} ORDER BY k, v")


def test_a_killed_scan_doubles_nothing(millrace, clickhouse, proxy, table, unique):
    clickhouse.create(table, "k Int8, v Int32", "MergeTree ORDER BY k")
    clickhouse.sql(f"INSERT INTO {table} SELECT number % 3, number % 1000 FROM numbers(60000)")
    target = unique()
    clickhouse.create(target, "k Int8, v Int32", "MergeTree ORDER BY k", "non_replicated_deduplication_window = 100")
    sink = ddl.clickhouse_sink(clickhouse, target, "k INT, v INT", {"sink.buffer-flush.interval": "10ms"})
    job = source(proxy, table, "k INT, v INT") + sink + ddl.COPY
    cut(proxy, 0.5)
    proxy.stall(when=is_scan)
    run = millrace.start(job)
    run.wait_until(lambda: proxy.stalled and clickhouse.count(target))
    run.kill()
    assert clickhouse.count(target) < 60000
    millrace.run(job)
    copied, original = (clickhouse.rows(f"SELECT * FROM {name} ORDER BY k, v") for name in (target, table))
    assert copied == original


def test_a_silent_server_does_not_hold_up_a_stop(millrace, clickhouse, proxy, table):
    clickhouse.create(table, "id Int32")
    proxy.stall(when=is_scan)
    run = millrace.start(source(proxy, table, "id INT") + ALL)
    run.wait_until(lambda: proxy.stalled)
    assert run.stop().rows == []
